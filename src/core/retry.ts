import { formatDuration, LONGEST_DURATION, toMilliseconds } from './duration.ts';
import type { RetryPolicy, StepPolicy } from './policy.ts';
import { type Problem, standardProblem } from './problem.ts';

/** The default policy of undos, and of calls in TypeScript workflows. */
export const UNLIMITED_RETRY: RetryPolicy = { delay: 1000, backoff: 'exponential', factor: 2, max: 100_000 };

/** For a step that sets neither an attempt timeout nor a total one. */
export const DEFAULT_ATTEMPT_TIMEOUT = 5 * 60_000;

/**
 * The reason for stopping an attempt that waited too long for a connection. It is repeated, and does not count as a
 * failure.
 */
export const NO_CONNECTION = 'no connection was free';

export interface RetrySituation {
  error: Problem;
  /** The number of failed attempts, including this one. Attempts lost to a crash are not failures. */
  failures: number;
  /** Milliseconds since the first attempt started. */
  elapsed: number;
  /** How long the first attempt waited for its dependency's limits. The total timeout includes this. */
  waited?: number;
  random(): number;
}

function backoffDelay({ delay, backoff, factor = 2, max = LONGEST_DURATION }: RetryPolicy, retry: number): number {
  const growth = { constant: 1, linear: retry, exponential: factor ** (retry - 1) }[backoff];
  return delay === 0 ? 0 : Math.min(delay * growth, max);
}

/**
 * Milliseconds until the next retry, or undefined when the policy is exhausted. Retries of steps and of `try` bodies
 * both use this.
 */
export function nextDelay(policy: RetryPolicy, situation: RetrySituation): number | undefined {
  const { error, failures, elapsed } = situation;
  if (failures > (policy.retries ?? Infinity)) return undefined;
  const { jitter } = policy;
  const base = error.retryAfter === undefined ? backoffDelay(policy, failures) : toMilliseconds(error.retryAfter);
  const delay = Math.ceil(base + (jitter ? jitter.from + situation.random() * (jitter.to - jitter.from) : 0));
  return elapsed + delay > (policy.within ?? Infinity) ? undefined : delay;
}

export function outOfTime(totalTimeout: number, cause: Problem | undefined): Problem {
  return standardProblem('timeout', `no attempt succeeded within ${formatDuration(totalTimeout)}`, cause && { cause });
}

export type RetryDecision = { retryIn: number } | { error: Problem };

/** What to do after a step's attempt has failed. */
export function afterFailedAttempt(policy: StepPolicy, situation: RetrySituation): RetryDecision {
  const { error, elapsed, waited = 0 } = situation;
  const delay = policy.retry && error.retryable !== false ? nextDelay(policy.retry, situation) : undefined;
  if (delay === undefined) return { error };
  const { totalTimeout = Infinity } = policy;
  return waited + elapsed + delay < totalTimeout ? { retryIn: delay } : { error: outOfTime(totalTimeout, error) };
}
