import { EngineError } from '../../../core/engine-error.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import { missing } from '../../../hosts/journal/bugs.ts';
import type { StepOperation } from '../../../hosts/replay/operations.ts';
import { Attempt } from '../../../steps/attempt.ts';
import { withPermanentErrors } from '../../../steps/permanent.ts';
import type { StepFunction } from '../../../steps/registry.ts';
import { Secrets, secretsFromEnvironment } from '../../../steps/secrets.ts';
import { subscriptionOf } from '../../subscription.ts';
import type { Fakes } from '../options.ts';
import type { Events } from './events.ts';
import type { Served } from './facts.ts';
import { snapshot } from './shared.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { World } from './world.ts';

/** In real time. A fake that takes longer is taken to hang. */
const FAKE_TIMEOUT = 10_000;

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

  async serve(run: SimulatedRun, operation: StepOperation, policy: StepPolicy): Promise<Served> {
    const { request } = operation;
    const { catalogue, steps, options } = this.world.subject;
    // A workflow file's names were checked when it was read. Those in code show only now.
    if (options.steps && !steps.find(request.step))
      throw new EngineError('not-found', missing('step', request.step, steps.names).message);
    const named = options.call && Object.fromEntries(options.call.map((name) => [name, true]));
    const isReal = catalogue.find('call', named, request);
    const real = isReal ? steps.find(request.step) : undefined;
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
    const fake = catalogue.find('fakes', this.fakes?.steps, request) as StepFunction | undefined;
    if (real ?? fake) await this.world.side?.awaitTurn(request.task, request.input);
    // The engine answers a transactional step's repeat with its first output.
    const committed = this.committed.get(request.keySeed);
    if (committed && policy.transactional) return committed;
    const isRepeat = this.succeeded.has(request.keySeed) && !policy.readOnly;
    const before = isRepeat && fake ? snapshot(this.fakes!.state) : undefined;

    let served: Served;
    if (real) served = await this.call(real, run, operation, policy, new Secrets(secretsFromEnvironment));
    else if (!fake) served = this.sample(run, operation);
    else {
      const quick = {
        readOnly: policy.readOnly,
        transactional: policy.transactional,
        needsNoUndo: policy.needsNoUndo,
        keyWindow: policy.keyWindow,
        attemptTimeout: FAKE_TIMEOUT,
      };
      const judged = withPermanentErrors(fake, steps.find(request.step));
      served = await this.call(judged, run, operation, quick, this.secrets);
    }

    if (!real && !served.error && subscriptionOf(request)) {
      this.events.count(run, request.task);
      served.output = { message: served.output ?? {} };
      served.result &&= { ...served.result, output: served.output };
    }
    if (!served.error) this.succeeded.add(request.keySeed);
    if (!served.error && policy.transactional) this.committed.set(request.keySeed, served);
    if (!isRepeat || served.by !== 'code') return served;
    if (served.error?.retryable === false) return { ...served, repeat: 'failed' };
    return { ...served, repeat: before === undefined || before === snapshot(this.fakes!.state) ? 'same' : 'changed' };
  }

  private sample(run: SimulatedRun, { request }: StepOperation): Served {
    const { world } = this;
    const outline = run.outlineFor(request.undoing);
    const { value, isOther, isOwn } = world.sample(request.task, (contrary) => [
      world.subject.catalogue.resultsOf(outline, request, world.case, contrary),
    ]);
    return { output: value, by: isOther ? 'other-sample' : 'sample', isOwn };
  }

  private async call(
    step: StepFunction,
    run: SimulatedRun,
    { request, attempts }: StepOperation,
    policy: StepPolicy,
    secrets: Secrets,
  ): Promise<Served> {
    const setup = { run: step, runId: run.info.id, request, policy, attempts, now: this.world.now, secrets };
    const result = await new Attempt({ ...setup, onHeartbeat() {} }).make();
    return 'output' in result
      ? { output: result.output, result, by: 'code', isOwn: true }
      : { error: result.error, unknown: result.unknown, result, by: 'code' };
  }
}
