import { sleep } from '../../core/timers.ts';
import { type Json, member, setMember } from '../../core/json.ts';
import { EndOfRun } from '../../core/parallel.ts';
import { type Place, positionOf } from '../../core/place.ts';
import { Activation, type Context, type TaskFrame } from './activation.ts';
import { runTask, type Task } from './task.ts';

/** `nth` tells apart the tasks of a list that share a name. */
export type TaskList = readonly (Task & { nth: number })[];

/**
 * A task list's progress, which is saved in the run's state. It names tasks, so that a corrected file can resume from
 * it.
 */
export interface ListFrame {
  data: Json;
  /** How many times each task has finished, so that a repeat visit gets other keys than the first. */
  visits: Record<string, number>;
  at?: { name: string; nth: number; frame: TaskFrame };
  /** A task said `exit`. */
  exited?: true;
}

export const listFrame = (data: Json): ListFrame => ({ data, visits: {} });

/** A loop with no step or wait would otherwise starve every other run, and could not be cancelled. */
const TASKS_BETWEEN_PAUSES = 1000;

/** Comes before each task and each pass of a loop: the points at which a run can stop, restart or let others go. */
export function boundary({ run, barrier }: Context, place: Place): Promise<unknown> | undefined {
  place.scope.throwIfCancelled();
  const hold = barrier?.reach(place);
  if (hold) return hold;
  if (++run.busyTasks > TASKS_BETWEEN_PAUSES) return sleep(run, `${place.position}:pause`, 0, place.scope);
  // A restart resets `busyTasks`, so it happens only where the count has just been reset anyway.
  return run.busyTasks === 1 ? run.checkpoint(place.scope) : undefined;
}

function resumeIndex(tasks: TaskList, at: ListFrame['at']): number {
  if (!at) return 0;
  const index = tasks.findIndex(({ name, nth }) => name === at.name && nth === at.nth);
  if (index < 0)
    throw new Error(`the run is at the task ${JSON.stringify(at.name)}, which this definition does not have there`);
  return index;
}

/** Runs tasks in order, following `then`, and gives the last one's output. */
export async function runList(tasks: TaskList, context: Context, place: Place, frame: ListFrame): Promise<Json> {
  for (let index = resumeIndex(tasks, frame.at); index < tasks.length;) {
    const task = tasks[index]!;
    const { name } = task;
    frame.at ??= { name, nth: task.nth, frame: { startedAt: context.run.host.now() } };
    const pause = boundary(context, place);
    if (pause) await pause;

    const visit = member(frame.visits, name) ?? 0;
    const position = positionOf(place.position, task.part, visit);
    const active = new Activation(task, context, position, frame.data, frame.at.frame);
    frame.data = await runTask(task, active, { ...place, position });
    frame.at = undefined;
    setMember(frame.visits, name, visit + 1);

    const { next = 'continue' } = active;
    if (next === 'exit') {
      frame.exited = true;
      break;
    }
    if (next === 'end') throw new EndOfRun(frame.data);
    index = next === 'continue' ? index + 1 : tasks.findIndex((target) => target.name === next);
  }
  return frame.data;
}

/** The output of `work`, or of the task inside it that said `then: end`. */
export async function untilEnd(work: Promise<Json>): Promise<Json> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof EndOfRun) return error.output as Json;
    throw error;
  }
}
