import { causesOf } from '../core/failure.ts';

const handed = new WeakSet<object>();

export function handToWorkflow<Thrown extends object>(thrown: Thrown): Thrown {
  handed.add(thrown);
  return thrown;
}

/**
 * Whether this is, or was caused by, an error that a workflow got from its `run`. It passes through the workflow's own
 * async functions, which may be awaited much later or never, so a host must not let it end the process as unhandled.
 */
export const isWorkflowRejection = (reason: unknown): boolean =>
  causesOf(reason).some((link) => handed.has(link as object));
