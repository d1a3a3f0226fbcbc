import { Cancelled, Failure } from '../../core/failure.ts';
import type { Json } from '../../core/json.ts';
import type { TaskEnd } from '../../core/notes.ts';
import { EndOfRun } from '../../core/parallel.ts';
import { recordable } from '../../core/recordable.ts';
import type { Activation } from './activation.ts';

// Tracks tasks for lifecycle events. It is used only by runs that were started with task-level events.

export function watchTask(active: Activation): void {
  (active.run.openTasks ??= new Map()).set(active, active.task.pointer);
}

export function taskEnded(active: Activation, result: { output: Json } | { thrown: unknown }): void {
  const { openTasks, host } = active.run;
  const end = openTasks?.delete(active) && ('output' in result ? completed(result.output) : endBy(result.thrown));
  if (end) host.note({ kind: 'task-ended', task: active.task.pointer, ...end });
}

const completed = (output: Json): TaskEnd => ({ status: 'completed', output });

function endBy(thrown: unknown): TaskEnd | undefined {
  if (thrown instanceof EndOfRun) return completed(thrown.output as Json);
  if (thrown instanceof Cancelled) return { status: 'cancelled' };
  return thrown instanceof Failure ? { status: 'faulted', error: recordable(thrown) } : undefined;
}
