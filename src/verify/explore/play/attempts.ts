import { addFailure, type AttemptFailure, beforeAttempt, giveUp } from '../../../core/attempts.ts';
import type { StepOutcome, StepRequest } from '../../../core/host.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import { DEFAULT_ATTEMPT_TIMEOUT } from '../../../core/retry.ts';
import type { StepOperation } from '../../../hosts/replay/operations.ts';
import { decideRetry } from '../../../steps/retry-decision.ts';
import { ROUNDS } from './choices.ts';
import { type Fault, faultsOf, faultsOnceStopped } from './faults.ts';
import type { Services } from './services.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { World } from './world.ts';

/** An outage ends after this many failed attempts. */
export const LONGEST_OUTAGE = 100;
/** A run that has met the same failure this often is taken never to stop. */
export const MOST_REPEATS = 1000;
/** From this many failures on, each takes twice as long as the last, so that any limit of time is reached. */
const PATIENCE = 10;
const YEAR = 365 * 24 * 3_600_000;

const identities = new WeakMap<StepRequest, string>();
const identityOf = (request: StepRequest) =>
  identities.get(request) ?? identities.set(request, `${request.task}\n${stringifyJson(request.input)}`).get(request)!;

/** Makes the attempts of steps, with the real decision on what follows each failure. */
export class Attempts {
  isEndless = false;
  /** The failures that keep coming, by task and input. One with no `fault` is a fake's own. */
  private readonly streaks = new Map<string, { count: number; fault?: Fault }>();

  constructor(
    private readonly world: World,
    private readonly services: Services,
  ) {}

  /** Makes one attempt, or all that an outage decides. It tells the run if the step has an outcome by then. */
  async advance(run: SimulatedRun, operation: StepOperation): Promise<void> {
    const { request, attempts } = operation;
    const policy = this.world.subject.steps.policyFor(request);
    const outcome = await this.outcomeOf(run, operation, policy);
    if (!outcome) return;
    const isEffect = !policy.readOnly;
    run.record({ kind: 'outcome', request, outcome, attempts: attempts.started, isEffect }, request.undoing);
    await run.tell({ t: 'outcome', id: request.id, outcome });
  }

  private async outcomeOf(
    run: SimulatedRun,
    operation: StepOperation,
    policy: StepPolicy,
  ): Promise<StepOutcome | undefined> {
    const { world } = this;
    const { request, attempts, scope } = operation;
    for (;;) {
      if (scope.cancelled && attempts.lastError) return giveUp(attempts, 'cancelled', attempts.lastError);
      const startedAt = world.passTo(operation.retryAt ?? 0);
      const refusal = beforeAttempt(policy, attempts, startedAt);
      if (refusal) return refusal;
      attempts.started++;
      attempts.firstStartedAt ??= startedAt;

      const result = await this.attempt(run, operation, policy);
      if ('output' in result) return { status: 'succeeded', output: result.output };
      const verdict =
        result.how === 'failed' ? decideRetry(policy, attempts, result, world.now, () => 0.5) : { retryIn: 0 };
      addFailure(attempts, result, { at: startedAt });
      if ('error' in verdict) return giveUp(attempts, 'failed', verdict.error);
      operation.retryAt = world.now + verdict.retryIn;
      const goesOn = scope.cancelled || (this.streakOf(request)?.fault && operation.retryAt <= world.nextTimerAt());
      if (!goesOn) return undefined;
    }
  }

  private async attempt(
    run: SimulatedRun,
    operation: StepOperation,
    policy: StepPolicy,
  ): Promise<{ output: Json } | AttemptFailure> {
    const { world, services } = this;
    const { request, scope, attempts } = operation;
    const outline = run.outlineFor(request.undoing);
    const standing = this.streakOf(request)?.fault;
    const fault =
      standing ??
      world.choices.choose(
        scope.cancelled ? faultsOnceStopped(request, policy) : faultsOf(world.subject, outline, request, policy),
      );
    const reaches = !fault || (fault.reaches && !(standing && services.hasServed(request.keySeed)));
    const served = reaches ? await services.serve(run, operation, policy) : undefined;
    const isEffect = !policy.readOnly && !request.undoing && !run.isCommitted;
    run.record({ kind: 'attempt', request, fault, served, isEffect, toldToStop: scope.cancelled }, request.undoing);

    const timeout = policy.attemptTimeout ?? policy.totalTimeout ?? DEFAULT_ATTEMPT_TIMEOUT;
    world.passTo(world.now + (fault?.kind === 'silent' ? timeout : 1));
    const error = fault?.error ?? served!.error;
    if (!error) {
      if (this.streaks.size > 0) this.streaks.delete(identityOf(request));
      return { output: served!.output! };
    }
    if (!fault || fault.lasts) this.countFailure(request, fault, attempts.started === 1);
    // A handler that looks into an error may need more than the explorer knew to put there.
    if (fault && !fault.isDeclared && /\.(?:data|detail|cause)\b/.test(outline.text)) world.isMadeUp = true;
    const how = fault?.kind === 'crash' ? 'crashed' : scope.cancelled ? 'stopped' : 'failed';
    return { how, error, unknown: !policy.readOnly && (fault ? fault.reaches : served!.unknown) };
  }

  private streakOf(request: StepRequest) {
    return this.streaks.size > 0 ? this.streaks.get(identityOf(request)) : undefined;
  }

  private countFailure(request: StepRequest, fault: Fault | undefined, isFirstAttempt: boolean): void {
    const { world } = this;
    const count = (this.streakOf(request)?.count ?? 0) + 1;
    if (fault?.lasts === 'long' && count >= LONGEST_OUTAGE) this.streaks.delete(identityOf(request));
    else this.streaks.set(identityOf(request), { count, fault });
    if (count > ROUNDS && (isFirstAttempt || !fault)) world.choices.isRepeating = true;
    // A fake that keeps failing may be a poll that is about to succeed, so it keeps its pace for longer.
    const beyond = count - (fault ? PATIENCE : MOST_REPEATS / 2);
    if (beyond > 0) world.passTo(world.now + Math.min(1000 * 2 ** beyond, YEAR));
    if (count >= MOST_REPEATS) this.isEndless = true;
  }
}
