import type { AttemptFailure, Attempts } from '../core/attempts.ts';
import { earliest, keyExpiry } from '../core/key-window.ts';
import type { RetryPolicy, StepPolicy } from '../core/policy.ts';
import { type Problem, standardProblem } from '../core/problem.ts';
import { afterFailedAttempt, type RetryDecision } from '../core/retry.ts';
import { compile, JqError } from '../jq/index.ts';

function allows(
  { when, exceptWhen, variables }: NonNullable<RetryPolicy['conditions']>,
  error: Problem,
  now: number,
): boolean {
  const environment = {
    variable: (name: string) => (name === 'error' ? error : (variables[name] ?? null)),
    now: () => now,
  };
  const holds = (source: string) =>
    compile(source)
      .all(error, environment)
      .some((result) => result !== null && result !== false);
  return (when === undefined || holds(when)) && (exceptWhen === undefined || !holds(exceptWhen));
}

/** Decides whether to retry after a failed attempt, which `attempts` does not include yet. */
export function decideRetry(
  policy: StepPolicy,
  attempts: Attempts,
  failure: AttemptFailure,
  now: number,
  random = Math.random,
): RetryDecision {
  const { scheduledAt, firstStartedAt = scheduledAt } = attempts;
  const { error } = failure;
  if (failure.outOfTime) return { error };
  try {
    if (policy.retry?.conditions && !allows(policy.retry.conditions, error, now)) return { error };
  } catch (thrown) {
    if (!(thrown instanceof JqError)) throw thrown;
    return {
      error: standardProblem('expression', `${thrown.message}, in a condition of the retry policy`, { cause: error }),
    };
  }
  const timing = { elapsed: now - firstStartedAt, waited: firstStartedAt - scheduledAt };
  const decision = afterFailedAttempt(policy, { error, failures: attempts.failures + 1, ...timing, random });
  const unknownSince = attempts.unknownSince ?? (failure.unknown ? now : undefined);
  if (!policy.reconciler || unknownSince === undefined || !('retryIn' in decision)) return decision;
  // A reconciler may look the effect up by its key, so a long delay must not put the question off beyond the window.
  const timeLeft = keyExpiry(policy, earliest(earliest(unknownSince, attempts.turnedAwayAt), attempts.sentAt)) - now;
  return { retryIn: Math.min(decision.retryIn, Math.max(1, Math.ceil(timeLeft))) };
}
