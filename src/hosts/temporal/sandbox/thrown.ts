import { ContinueAsNew, TemporalFailure } from '@temporalio/workflow';
import { Failure, messageOf } from '../../../core/failure.ts';
import { recordable } from '../../../core/recordable.ts';
import { sinks } from './sinks.ts';

/** The run has undone itself, and its workflow may close with this failure. */
export class Closed extends Error {
  constructor(readonly failure: TemporalFailure) {
    super('closed');
  }
}

/** Any failure of Temporal's would close the workflow with its undos still standing. So all but `Closed` are bugs. */
export function throwToTemporal(thrown: unknown): never {
  if (thrown instanceof Closed) throw thrown.failure;
  if (thrown instanceof ContinueAsNew) throw thrown;
  const { name = 'Error', stack } = (thrown ?? {}) as Partial<Error>;
  const bug = { name: String(name), message: messageOf(thrown), stack: stack && String(stack) };
  sinks.blocked(thrown instanceof Failure ? { problem: recordable(thrown) } : bug);
  throw thrown instanceof TemporalFailure ? new Error(bug.message, { cause: thrown }) : thrown;
}
