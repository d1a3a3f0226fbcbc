import type { StepOutcome, StepRequest } from '../../../core/host.ts';
import { isInDoubt } from '../../../core/attempts.ts';
import type { Json } from '../../../core/json.ts';
import { optionalMilliseconds, type StepPolicy } from '../../../core/policy.ts';
import { taskName } from '../../../hosts/run-view.ts';
import { turnName } from './choices.ts';
import type { Fault, Served } from './facts.ts';
import { faultsOf, faultsOnceStopped } from './faults.ts';
import { providerFaults } from './provider-faults.ts';
import { ASSUMED_DELAY, providerOf, settleOf, traitsOf, windowOf } from './provider-traits.ts';
import { Questions } from './questions.ts';
import type { Call, Services } from './services.ts';
import type { SimulatedRun } from './simulated-run.ts';
import { hasEffect, type Of } from './trace.ts';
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
  /** When a step in doubt gave up. Its effect may be as new as that. */
  private readonly gaveUpAt = new Map<string, number>();
  /** The reads that the schedule has made to lag, by task. */
  private readonly lagging = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly services: Services,
  ) {}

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
    return choices.choose(own.length === 0 || this.keys.has(request.keySeed) ? usual : [...usual, ...own]);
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
    if (outcome.status === 'succeeded' || !isInDoubt(outcome)) return;
    const { now, subject } = this.world;
    this.gaveUpAt.set(request.keySeed, now);
    const trouble = this.troubleWith(request);
    // The worst case: it is the last attempt that lands, and at the last moment.
    if (trouble?.fault.kind === 'delayed') trouble.until = now + trouble.fault.period! - 1;
    if (!outcome.reconciler) return;
    const answered = [...Object.keys(this.services.fakes?.steps ?? {}), ...(subject.options.call ?? [])];
    this.questions.open(run, { request, hasSettle: settleOf(run, request, policy) !== undefined }, outcome, answered);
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
      const served = await this.services.serve(call, { isCompared: true });
      if (!served.error) this.keys.set(seed, { since: this.world.now, forgotten: 0 });
      run.record({ kind: 'attempt', request, fault, served, isEffect, toldToStop: false, outlastsTimer: false });
    }
  }

  serve(call: Call): Promise<Served> {
    return call.policy.readOnly ? this.read(call) : this.write(call);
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

  private async read(call: Call): Promise<Served> {
    const { run, request } = call;
    const { world, services } = this;
    const inquiry = this.questions.about(run, request);
    const given = optionalMilliseconds(providerOf(world.subject, request).lag);
    const lag = given ?? (inquiry && !inquiry.hasSettle ? ASSUMED_DELAY : 0);
    if (!inquiry && lag === 0) return services.serve(call);

    const source = services.sourceOf(request);
    // The steps of a function are not asked the question themselves. Their tasks are pointers.
    const isAnswered = !!inquiry && source === 'sample' && request.task === request.step;
    const history = (world.side ? world.shared.trace : world.trace).filter(hasEffect);
    const underKey = history.filter((one) => one.request.keySeed === inquiry?.request.keySeed);
    const effects = isAnswered ? underKey : history;
    const isNew = ({ run: by, request: { keySeed }, time }: Of<'attempt'>) =>
      world.runs.includes(by) && world.now < (this.gaveUpAt.get(keySeed) ?? time) + lag;
    const mayLag = lag > 0 && (isAnswered || source === 'fake') && effects.some(isNew);
    const isStale = mayLag && this.lags(request, inquiry?.isFirst ?? true);
    const seen = isStale ? effects.filter((effect) => !isNew(effect)) : effects;
    const staleBy = isStale ? { lag, isAssumed: given === undefined } : undefined;
    const facts = { staleBy, hadHappened: inquiry && underKey.length > 0 };
    if (!isAnswered) return { ...(await services.serve(call, { after: isStale ? seen : undefined })), ...facts };
    const [effect] = seen;
    const output: Json = effect ? { happened: true, output: effect.served!.output ?? null } : { happened: false };
    return { output, by: 'sample', isOwn: true, isRead: true, ...facts };
  }

  private lags({ task }: StepRequest, isOffered: boolean): boolean {
    const option = { name: turnName('lags', taskName(task)), cost: 'fault', value: true } as const;
    if (isOffered && !this.lagging.has(task) && this.world.choices.choose([option])) this.lagging.add(task);
    return this.lagging.has(task);
  }
}
