import { ContinueAsNew, proxySinks, TemporalFailure } from '@temporalio/workflow';
import { Failure, messageOf } from '../../../core/failure.ts';
import { recordable } from '../../../core/recordable.ts';
import type { WorkerSinks } from '../wire/protocol.ts';

export const { unwind: sinks } = proxySinks<{ unwind: WorkerSinks }>();

/** Passes on what ends a workflow, and tells the worker of what only fails its task. */
export function reportingBugs(thrown: unknown): never {
  if (thrown instanceof Failure) sinks.blocked({ problem: recordable(thrown) });
  else if (!(thrown instanceof TemporalFailure || thrown instanceof ContinueAsNew)) {
    const { name = 'Error', stack } = (thrown ?? {}) as Partial<Error>;
    sinks.blocked({ name: String(name), message: messageOf(thrown), stack: stack && String(stack) });
  }
  throw thrown;
}
