import { isWithin } from '../../../core/place.ts';
import type { GivingUp } from '../../lint/file/exits.ts';
import { at, type HandlerNode, type TaskNode } from '../../lint/file/tree.ts';
import type { Facts } from '../play/facts.ts';
import type { EarlyEnd } from './outline.ts';

/** The keys that lead from a `try` to one of its handlers. */
export const keyOf = (task: TaskNode, handler: HandlerNode): (string | number)[] =>
  handler.path.slice(task.path.length);

const endsRun = ({ list, index }: TaskNode, { written: { then } }: HandlerNode) =>
  then === 'end' || (then === 'exit' && list.role === 'workflow' && index < list.tasks.length - 1);

const maySwitchToEnd = ({ written }: TaskNode) =>
  Array.isArray(written.switch) &&
  written.switch.some((item) => Object.values(item!).some((one) => at(one as never, 'then') === 'end'));

/** Follows the handlers that a run entered, to the one that said `end`. Those of `mayEnd` leave no work undone. */
export function earlyEndOf(tasks: Map<string, TaskNode>, mayEnd: Set<TaskNode>, trace: Facts[]): EarlyEnd | undefined {
  let handling: { pointer: string; since: Facts }[] = [];
  let found: EarlyEnd | undefined;
  /** A `switch` in a handler, while no task has followed it. */
  let likely: typeof found;
  for (const happening of trace) {
    if (happening.kind !== 'note' || happening.inUndo) continue;
    const { note } = happening;
    const task = 'task' in note ? tasks.get(note.task) : undefined;
    if (!task) continue;
    if (note.kind === 'caught' || note.kind === 'retry') {
      // The handler that was going to end the run has failed itself.
      if (found && isWithin(found.handler.task, task.pointer)) found = undefined;
      handling = handling.filter(({ pointer }) => !isWithin(pointer, task.pointer));
    }
    if (note.kind === 'caught' && !mayEnd.has(task)) {
      const handler = task.handlers[note.handler]!;
      const key = keyOf(task, handler);
      handling.push({ pointer: [task.pointer, ...key].join('/'), since: happening });
      if (endsRun(task, handler))
        found ??= { handler: { task: task.pointer, key: [...key, 'then'] }, since: happening };
    } else if (note.kind === 'task') {
      const since = handling.find(({ pointer }) => isWithin(task.pointer, pointer))?.since;
      if (since && task.written.then === 'end') found ??= { handler: { task: task.pointer, key: ['then'] }, since };
      likely = since && maySwitchToEnd(task) ? { handler: { task: task.pointer }, since } : undefined;
    }
  }
  return found ?? likely;
}

/** Finds the branch by which a completed run gave up: the tasks after its gate were those of its way out. */
export function plainEndOf(branches: GivingUp[], trace: Facts[]): EarlyEnd | undefined {
  const started = trace.flatMap((since) =>
    since.kind === 'note' && since.note.kind === 'task' && !since.inUndo ? { since, task: since.note.task } : [],
  );
  for (const { gate, key, wayOut, answer } of branches) {
    const index = started.findLastIndex(({ task }) => task === gate.pointer);
    const later = started.slice(index + 1);
    const isTaken = later.every(({ task }) => wayOut.some(({ pointer }) => pointer === task));
    if (index < 0 || !isTaken || (later.length === 0 && wayOut.some((task) => task !== gate))) continue;
    return {
      handler: { task: gate.pointer, key },
      since: started[index]!.since,
      isPlain: true,
      refusedBy: answer?.pointer,
    };
  }
  return undefined;
}
