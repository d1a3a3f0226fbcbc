import { causesOf, Failure } from '../core/failure.ts';
import { type Problem, standardProblem } from '../core/problem.ts';
import { LONGEST_TEXT, recordable } from '../core/recordable.ts';
import { libraryErrors } from './library-errors.ts';
import type { AttemptSecrets } from './secrets.ts';

export interface Thrown {
  error: Problem;
  /** The attempt may have had its effect. */
  unknown: boolean;
  /** The step has asked for a new key. */
  refused?: boolean;
  stack?: string;
  /** The error is retried, although a Failure among its causes is permanent. */
  hidesPermanent?: boolean;
}

/**
 * Whatever a step threw, masked and truncated to fit a record. Data that does not fit is dropped, but the type and
 * retry settings are kept.
 */
export function readThrown(thrown: unknown, secrets: AttemptSecrets): Thrown {
  try {
    const error = recordable(
      thrown,
      secrets,
      libraryErrors((text) => secrets.maskText(text)),
    );
    if (thrown instanceof Failure) return { error, unknown: thrown.outcomeUnknown !== false, refused: thrown.newKey };
    const { stack } = (thrown ?? {}) as { stack?: unknown };
    const wrapsPermanent = causesOf(thrown).some((cause) => cause instanceof Failure && cause.retryable === false);
    return {
      error,
      // Unknown whatever the status: an SDK retries by itself, so the refused request may not have been the step's
      // first.
      unknown: true,
      stack: typeof stack === 'string' ? secrets.maskText(stack).slice(0, LONGEST_TEXT) : undefined,
      hidesPermanent: (wrapsPermanent && error.retryable !== false) || undefined,
    };
  } catch {
    // A getter of the thrown value may throw.
    return { error: standardProblem('runtime', 'the step threw something that cannot be read'), unknown: true };
  }
}
