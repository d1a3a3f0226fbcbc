import type { StepOutcome, StepRequest } from '../../../core/host.ts';
import { isInDoubt } from '../../../core/attempts.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import { settleOf } from '../../../core/reconcile.ts';
import type { Fault, Served } from './facts.ts';
import { faultsOf, faultsOnceStopped } from './faults.ts';
import { Lookups } from './lookups.ts';
import { providerFaults } from './provider-faults.ts';
import { providerOf, traitsOf, windowOf } from './provider-traits.ts';
import { Questions } from './questions.ts';
import type { Call, Services } from './services.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { World } from './world.ts';

/** A fault that every attempt under one key meets. */
interface Trouble {
  fault: Fault;
  until: number;
}

/** A request that waits in its provider's queue. */
interface Queued {
  call: Call;
  fault: Fault;
  isEffect: boolean;
}

/** What stands between one world's steps and their services: queues, the memory of keys, and lookups that lag. */
export class Providers {
  private readonly questions = new Questions();
  private readonly troubles = new Map<string, Trouble>();
  private readonly queued = new Map<string, Queued>();
  /** When each key's effect was made, and how often the provider has forgotten the key. */
  private readonly keys = new Map<string, { since: number; forgotten: number }>();
  private readonly lookups: Lookups;

  constructor(
    private readonly world: World,
    private readonly services: Services,
  ) {
    this.lookups = new Lookups(world, services);
  }

  troubleWith({ keySeed }: StepRequest): Trouble | undefined {
    const trouble = this.troubles.get(keySeed);
    return trouble && this.world.now < trouble.until ? trouble : undefined;
  }

  endTrouble({ keySeed }: StepRequest): void {
    this.troubles.delete(keySeed);
  }

  /** What the schedule has go wrong with an attempt, if anything. */
  chooseFault({ run, request, policy }: Call, toldToStop: boolean): Fault | undefined {
    const { subject, choices } = this.world;
    const usual = toldToStop
      ? faultsOnceStopped(request, policy)
      : faultsOf(subject, run.outlineFor(request.undoing), request, policy);
    const inquiry = this.questions.about(run, request);
    // A reconciler is asked again after any error, so only an outage that outlasts its schedule changes anything.
    if (inquiry?.isFirst) return choices.choose(usual.filter(({ value }) => value.kind === 'down'));
    if (inquiry) return void (choices.isRepeating = true);
    const circumstances = { toldToStop, hasInvariant: !!this.services.fakes?.invariant };
    const own = providerFaults(request, policy, traitsOf(subject, run, request, policy), circumstances);
    // A provider that has answered a key gives that answer again.
    return choices.choose(own.length === 0 || this.services.hasServed(request.keySeed) ? usual : [...usual, ...own]);
  }

  /** Has the rest of the key's attempts meet the fault that its first has met. */
  startTrouble(call: Call, fault: Fault, isEffect: boolean): void {
    const { keySeed } = call.request;
    const isDelayed = fault.kind === 'delayed';
    const until = isDelayed ? Infinity : this.world.now + fault.period!;
    this.troubles.set(keySeed, { fault: { ...fault, reaches: false }, until });
    if (isDelayed) this.queued.set(keySeed, { call, fault, isEffect });
  }

  /** Takes note of a step's outcome, before its run is told. */
  stepEnded(run: SimulatedRun, request: StepRequest, policy: StepPolicy, outcome: StepOutcome): void {
    // A step that does not rely on its key, such as a poll, loses nothing when the key is forgotten.
    if (outcome.status === 'succeeded' && outcome.keptUntil === undefined) this.keys.delete(request.keySeed);
    if (outcome.status === 'succeeded' || !isInDoubt(outcome)) return;
    const { now, subject } = this.world;
    this.lookups.madeBy.set(request.keySeed, now);
    const trouble = this.troubleWith(request);
    // The worst case: it is the last attempt that lands, and at the last moment.
    if (trouble?.fault.kind === 'delayed') trouble.until = now + trouble.fault.period! - 1;
    if (!outcome.reconciler) return;
    const answered = [...Object.keys(this.services.fakes?.steps ?? {}), ...(subject.options.call ?? [])];
    this.questions.open(
      run,
      { request, hasSettle: settleOf(request, policy.reconciler) !== undefined },
      outcome,
      answered,
    );
  }

  get hasQueued(): boolean {
    return this.queued.size > 0;
  }

  /** Carries out the queued requests that are due by `time`. */
  async land(time: number): Promise<void> {
    for (const [seed, { call, fault, isEffect }] of this.queued) {
      const trouble = this.troubles.get(seed);
      // The outage is over, so a later attempt gets through, and the provider takes this one for its repeat.
      if (!trouble) this.queued.delete(seed);
      if (!trouble || trouble.until > time) continue;
      this.queued.delete(seed);
      this.troubles.delete(seed);
      const { run, request } = call;
      // A delay that is taken from `settle` has the lag in it already.
      if (providerOf(this.world.subject, request).delay !== undefined) this.lookups.madeBy.set(seed, trouble.until);
      const served = await this.services.serve(call, { isCompared: true });
      if (!served.error) this.keys.set(seed, { since: this.world.now, forgotten: 0 });
      run.record({ kind: 'attempt', request, fault, served, isEffect, toldToStop: false, outlastsTimer: false });
    }
  }

  serve(call: Call): Promise<Served> {
    return call.policy.readOnly
      ? this.lookups.serve(call, this.questions.about(call.run, call.request))
      : this.write(call);
  }

  private async write(call: Call): Promise<Served> {
    const { request, policy } = call;
    const { now, subject } = this.world;
    const known = this.keys.get(request.keySeed);
    const window = known ? windowOf(providerOf(subject, request), policy) : Infinity;
    const isForgotten = known !== undefined && now >= known.since + window;
    const forgotten = (known?.forgotten ?? 0) + Number(isForgotten);
    // A key that the provider has forgotten is a new key to it.
    const sent = forgotten ? { ...call, request: { ...request, keySeed: `${request.keySeed}~${forgotten}` } } : call;
    const served = await this.services.serve(sent, { isCompared: isForgotten });
    if (!served.error && (!known || isForgotten)) this.keys.set(request.keySeed, { since: now, forgotten });
    return isForgotten ? { ...served, forgottenAfter: window } : served;
  }
}
