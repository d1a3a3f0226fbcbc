import { causesOf } from '../core/failure.ts';

/** The name, for `host.changed`, of the rule that an unhandled rejection blocks its run. */
export const UNHANDLED_REJECTION = 'unwind:unhandled-rejection';

const workflowErrors = new WeakSet<object>();

export function markAsWorkflowError<Thrown extends object>(thrown: Thrown): Thrown {
  workflowErrors.add(thrown);
  return thrown;
}

/**
 * Whether `reason` is, or was caused by, an error that a call on `run` threw. Such an error passes through the
 * workflow's own async functions, which may be awaited much later or never, so leaving it unhandled is not a bug.
 */
export const isWorkflowRejection = (reason: unknown): boolean =>
  reason instanceof AggregateError && reason.errors.length > 0
    ? reason.errors.every(isWorkflowRejection)
    : causesOf(reason).some((link) => workflowErrors.has(link as object));
