import { EngineError } from '../../../core/engine-error.ts';
import type { Attempts } from '../../../core/attempts.ts';
import type { StepRequest } from '../../../core/host.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import { missing } from '../../../hosts/journal/bugs.ts';
import { Attempt } from '../../../steps/attempt.ts';
import { stepsNeededBy } from '../../../steps/needed.ts';
import { withPermanentErrors } from '../../../steps/permanent.ts';
import type { StepFunction } from '../../../steps/registry.ts';
import { Secrets, secretsFromEnvironment } from '../../../steps/secrets.ts';
import { subscriptionOf } from '../../subscription.ts';
import type { Fakes } from '../options.ts';
import type { Events } from './events.ts';
import type { Served } from './facts.ts';
import { snapshot } from './shared.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { Of } from './trace.ts';
import type { World } from './world.ts';

/** In real time. A fake that takes longer is taken to hang. */
const FAKE_TIMEOUT = 10_000;

/** One attempt, as its service gets it. */
export interface Call {
  run: SimulatedRun;
  request: StepRequest;
  attempts: Attempts;
  policy: StepPolicy;
}

interface ServeOptions {
  /** Whether to find out if a fake changes the state. */
  isCompared?: boolean;
  /** Called once it is the run's turn. If it gives effects, a fake answers as if those had been the only ones. */
  visibleEffects?: () => Of<'attempt'>[] | undefined;
}

/** What answers the steps of one schedule: a real step where that was asked for, a fake, or else a sample. */
export class Services {
  private readonly succeeded: Set<string>;
  private readonly committed: Map<string, Served>;
  private fakeSecrets: Secrets | undefined;

  constructor(
    private readonly world: World,
    private readonly events: Events,
    readonly fakes: Fakes | undefined,
  ) {
    this.succeeded = world.shared.succeeded;
    this.committed = world.shared.committed;
  }

  /** Made-up values, for every step but those that are called for real. */
  get secrets(): Secrets {
    return (this.fakeSecrets ??= new Secrets((name) => `secret-${name}`));
  }

  hasServed(keySeed: string): boolean {
    return this.succeeded.has(keySeed);
  }

  sourceOf(request: StepRequest): 'real' | 'fake' | 'sample' {
    return this.isReal(request) ? 'real' : this.fakeOf(request, this.fakes) ? 'fake' : 'sample';
  }

  async serve(call: Call, { isCompared, visibleEffects }: ServeOptions = {}): Promise<Served> {
    const { run, request, policy } = call;
    const { steps, options } = this.world.subject;
    // A workflow file's names were checked when it was read. Those in code show only now.
    const unknown = options.steps && stepsNeededBy(request).find((name) => !steps.find(name));
    if (unknown !== undefined) throw new EngineError('not-found', missing('step', unknown, steps.names).message);
    const isReal = this.isReal(request);
    // With no module of steps, those in the registry are fakes.
    const isFromFakes = !options.steps && steps.names.includes(request.step);
    const real = isReal && !isFromFakes ? steps.find(request.step) : undefined;
    if (isReal && !real)
      throw new EngineError(
        'not-found',
        `${request.step} is to be called for real, which needs the module of \`steps\``,
      );
    if (isReal && policy.transactional)
      throw new EngineError(
        'invalid',
        `${request.step} runs in a transaction, so it cannot be called for real: give it a fake`,
      );
    let fake = this.fakeOf(request, this.fakes);
    if (real ?? fake) await this.world.side?.awaitTurn(request.task, request.input);
    const visible = visibleEffects?.();
    if (visible) fake = this.fakeOf(request, await this.fakesAfter(visible, call));
    // The engine answers a transactional step's repeat with its first output.
    const committed = this.committed.get(request.keySeed);
    if (committed && policy.transactional) return committed;
    const isRepeat = this.succeeded.has(request.keySeed) && !policy.readOnly;
    const state = fake && !real ? this.fakes!.state : undefined;
    const before = (isRepeat || isCompared) && state !== undefined ? snapshot(state) : undefined;

    let served: Served;
    if (real) served = await this.call(real, call, new Secrets(secretsFromEnvironment));
    else served = fake ? await this.callFake(fake, call) : this.sample(call);
    if (policy.readOnly) served.isRead = true;
    if (before !== undefined) served.changesState = before !== snapshot(this.fakes!.state);

    if (!real && !served.error && subscriptionOf(request)) {
      this.events.count(run, request.task);
      served.output = { message: served.output ?? {} };
      served.result &&= { ...served.result, output: served.output };
    }
    if (!served.error) this.succeeded.add(request.keySeed);
    if (!served.error && policy.transactional) this.committed.set(request.keySeed, served);
    if (!isRepeat || served.by !== 'code') return served;
    if (served.error?.retryable === false) return { ...served, repeat: 'failed' };
    return { ...served, repeat: served.changesState ? 'changed' : 'same' };
  }

  private isReal(request: StepRequest): boolean {
    const { catalogue, options } = this.world.subject;
    const named = options.call && Object.fromEntries(options.call.map((name) => [name, true]));
    return catalogue.find('call', named, request) ?? false;
  }

  private fakeOf(request: StepRequest, fakes: Fakes | undefined): StepFunction | undefined {
    return this.world.subject.catalogue.find('fakes', fakes?.steps, request) as StepFunction | undefined;
  }

  /** A second set of fakes that has had only these effects, like a replica that is behind. */
  private async fakesAfter(effects: Of<'attempt'>[], { attempts, request: read }: Call): Promise<Fakes> {
    const { options, steps } = this.world.subject;
    const { state } = this.fakes!;
    const before = snapshot(state);
    const replica = await options.fakes!();
    if (state !== undefined && (replica.state === state || snapshot(state) !== before))
      throw new EngineError(
        'invalid',
        `fakes() must make its state afresh at each call, since a lag of ${read.step} is played on a second set of fakes. If that step never lags, give it { lag: 0 } in providers`,
      );
    // The repeats of a transactional step share one result, and never reached its fake.
    for (const { run, request } of new Map(effects.map((effect) => [effect.served, effect])).values()) {
      const fake = this.isReal(request) ? undefined : this.fakeOf(request, replica);
      if (fake) await this.callFake(fake, { run, request, attempts, policy: steps.policyFor(request) });
    }
    return replica;
  }

  private callFake(fake: StepFunction, call: Call): Promise<Served> {
    const { readOnly, transactional, needsNoUndo, keyWindow } = call.policy;
    const policy = { readOnly, transactional, needsNoUndo, keyWindow, attemptTimeout: FAKE_TIMEOUT };
    const judged = withPermanentErrors(fake, this.world.subject.steps.find(call.request.step));
    return this.call(judged, { ...call, policy }, this.secrets);
  }

  private sample({ run, request }: Call): Served {
    const { world } = this;
    const outline = run.outlineFor(request.undoing);
    const { value, isOther, isOwn } = world.sample(request.task, (contrary) => [
      world.subject.catalogue.resultsOf(outline, request, world.case, contrary),
    ]);
    return { output: value, by: isOther ? 'other-sample' : 'sample', isOwn };
  }

  private async call(step: StepFunction, { run, request, attempts, policy }: Call, secrets: Secrets): Promise<Served> {
    const setup = { run: step, runId: run.info.id, request, policy, attempts, now: this.world.now, secrets };
    const result = await new Attempt({ ...setup, onHeartbeat() {} }).make();
    return 'output' in result
      ? { output: result.output, result, by: 'code', isOwn: true }
      : { error: result.error, unknown: result.unknown, result, by: 'code' };
  }
}
