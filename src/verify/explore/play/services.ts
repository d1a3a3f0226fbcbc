import { inspect } from 'node:util';
import type { StepPolicy } from '../../../core/policy.ts';
import type { StepOperation } from '../../../hosts/embedded/history/execution.ts';
import { Attempt } from '../../../steps/attempt.ts';
import type { StepFunction } from '../../../steps/registry.ts';
import { Secrets, secretsFromEnvironment } from '../../../steps/secrets.ts';
import type { Fakes } from '../options.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { Served } from './trace.ts';
import type { World } from './world.ts';

/** In real time. A fake that takes longer is taken to hang. */
const FAKE_TIMEOUT = 10_000;

const snapshot = (state: unknown) =>
  inspect(state, { depth: Infinity, maxArrayLength: Infinity, maxStringLength: Infinity, sorted: true, getters: true });

/** What answers the steps of one schedule: a real step where that was asked for, a fake, or else a sample. */
export class Services {
  private readonly succeeded = new Set<string>();

  constructor(
    private readonly world: World,
    readonly fakes: Fakes | undefined,
  ) {}

  hasServed(keySeed: string): boolean {
    return this.succeeded.has(keySeed);
  }

  async serve(run: SimulatedRun, operation: StepOperation, policy: StepPolicy): Promise<Served> {
    const { request } = operation;
    const { catalogue, steps, options } = this.world.subject;
    const real = catalogue.find(
      'call',
      options.call && Object.fromEntries(options.call.map((name) => [name, true])),
      request,
    )
      ? steps.find(request.step)
      : undefined;
    const fake = catalogue.find('fakes', this.fakes?.steps, request) as StepFunction | undefined;
    const isRepeat = this.succeeded.has(request.keySeed) && !policy.readOnly;
    const before = isRepeat && fake ? snapshot(this.fakes!.state) : undefined;

    let served: Served;
    if (real) served = await this.call(real, run, operation, policy, new Secrets(secretsFromEnvironment));
    else if (!fake) served = this.sample(run, operation);
    else {
      const quick = { readOnly: policy.readOnly, attemptTimeout: FAKE_TIMEOUT };
      served = await this.call(fake, run, operation, quick, new Secrets((name) => `secret-${name}`));
    }

    if (!served.error) this.succeeded.add(request.keySeed);
    if (!isRepeat || served.by !== 'code') return served;
    if (served.error?.retryable === false) return { ...served, repeat: 'failed' };
    return { ...served, repeat: before === undefined || before === snapshot(this.fakes!.state) ? 'same' : 'changed' };
  }

  private sample(run: SimulatedRun, { request }: StepOperation): Served {
    const { world } = this;
    const outline = run.outlineFor(request.undoing);
    const { value, isOther } = world.sample(request.task, (contrary) => [
      world.subject.catalogue.resultsOf(outline, request, world.case, contrary),
    ]);
    return { output: value, by: isOther ? 'other-sample' : 'sample' };
  }

  private async call(
    step: StepFunction,
    run: SimulatedRun,
    { request, attempts }: StepOperation,
    policy: StepPolicy,
    secrets: Secrets,
  ): Promise<Served> {
    const setup = { run: step, runId: run.info.id, request, policy, attempts, now: this.world.now, secrets };
    const result = await new Attempt({ ...setup, onHeartbeat() {} }).result;
    return 'output' in result
      ? { ...result, by: 'code' }
      : { error: result.error, unknown: result.unknown, by: 'code' };
  }
}
