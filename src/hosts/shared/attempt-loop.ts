import {
  type Attempts,
  beforeAttempt,
  CRASHES_BEFORE_ALONE,
  giveUp,
  noteReconciler,
  succeeded,
} from '../../core/attempts.ts';
import type { StepOutcome, StepRequest } from '../../core/host.ts';
import type { StepPolicy } from '../../core/policy.ts';
import type { Problem } from '../../core/problem.ts';
import type { AttemptResult, FailedAttempt } from '../../steps/attempt.ts';
import { decideRetry } from '../../steps/retry-decision.ts';
import type { AttemptEnd, AttemptStart } from '../journal/entries.ts';
import { attemptStart } from './attempt-entries.ts';
import { EarlyEnd } from './early-end.ts';
import type { Permit, PermitRequest } from './permits.ts';
import { NOT_STARTED } from './wait-queue.ts';

/** What a host does for the loop: it keeps time, stores entries, calls the step and waits. It decides nothing. */
export interface AttemptHost {
  now(): number;
  /** The source of a retry policy's jitter, if not `Math.random`. */
  random?: () => number;
  requestPermit(request: PermitRequest): void;
  /** Stores the entry, and adds it to the loop's `attempts` with `countAttempt` before returning. */
  record(entry: AttemptStart | AttemptEnd): void;
  /** Calls the step, and hands the result to the loop's `attemptEnded`. */
  perform(): void;
  /** Has `next` called at the entry's `retryAt`, or as soon as possible if it has none. */
  retry(after: AttemptEnd): void;
  finish(outcome: StepOutcome): void;
}

/**
 * The attempts of one step, on every host and in the explorer. Each round checks the step's time limits, takes a permit,
 * records the attempt, has the host make it, and then finishes the step or asks for another round. All that lasts from
 * one round to the next is in `attempts`, so another process can make the next round.
 */
export class AttemptLoop implements PermitRequest {
  readonly earlyEnd: EarlyEnd;
  /** Held from when an attempt is recorded until it ends. */
  private permit: Permit | undefined;

  constructor(
    private readonly host: AttemptHost,
    private readonly request: StepRequest,
    readonly policy: StepPolicy,
    private readonly attempts: Attempts,
  ) {
    this.earlyEnd = new EarlyEnd(request);
    noteReconciler(attempts, policy);
  }

  get isInFlight(): boolean {
    return this.permit !== undefined;
  }

  get isSuspect(): boolean {
    return this.attempts.crashes >= CRASHES_BEFORE_ALONE;
  }

  /** Starts a round. The host calls this when no attempt is in flight and the delay before a retry is over. */
  next(): void {
    if (!this.finishIfEndedEarly() && !this.finishIfExpired()) this.host.requestPermit(this);
  }

  /** Whether the step was cancelled or resolved, and so has now finished. No attempt may be in flight. */
  finishIfEndedEarly(): boolean {
    return this.finishWith(this.earlyEnd.outcome(this.attempts));
  }

  /** Whether the step may make no further attempt, and so has now finished. */
  finishIfExpired(): boolean {
    return this.finishWith(beforeAttempt(this.policy, this.attempts, this.host.now()));
  }

  grant(permit: Permit): void {
    const { host, policy } = this;
    const now = host.now();
    // The total timeout or the key's window may have passed during the wait.
    const outcome = beforeAttempt(policy, this.attempts, now);
    if (outcome) {
      permit.release(NOT_STARTED);
      return host.finish(outcome);
    }
    this.permit = permit;
    host.record(attemptStart(this.request.id, policy, now, permit.alone));
    host.perform();
  }

  /** Fails the step without another attempt. */
  refuse(error: Problem): void {
    this.host.finish(giveUp(this.attempts, 'failed', error));
  }

  attemptEnded(result: AttemptResult): void {
    if (!('output' in result)) return this.attemptFailed(result);
    this.releasePermit();
    this.host.finish(this.earlyEnd.afterSuccess(succeeded(this.policy, this.attempts, result)));
  }

  /** Gives back the permit of an attempt that will be neither made nor stored. */
  discard(): void {
    this.releasePermit(NOT_STARTED);
  }

  private attemptFailed(failure: FailedAttempt): void {
    const { host } = this;
    this.releasePermit(failure);
    const at = host.now();
    // An attempt that was stopped or lost is repeated at once, and does not count against the retry policy.
    const counts = failure.how === 'failed' && !this.earlyEnd.isRequested;
    const decision = counts ? decideRetry(this.policy, this.attempts, failure, at, host.random) : undefined;
    const retryAt = decision && 'retryIn' in decision ? at + decision.retryIn : undefined;
    const entry: AttemptEnd = { t: 'attempt-failed', id: this.request.id, at, retryAt, ...failure };
    host.record(entry);
    if (decision && 'error' in decision) this.refuse(decision.error);
    else if (!this.finishIfEndedEarly()) host.retry(entry);
  }

  private releasePermit(failure?: FailedAttempt): void {
    const { permit } = this;
    this.permit = undefined;
    permit?.release(failure);
  }

  private finishWith(outcome: StepOutcome | undefined): boolean {
    if (outcome) this.host.finish(outcome);
    return outcome !== undefined;
  }
}
