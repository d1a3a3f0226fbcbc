import { isFinished } from '../../core/status.ts';
import { END, type Graph, START } from '../../dsl/graph/model.ts';
import { CALL_STATES, type CallState, type RunView } from '../../hosts/run-view.ts';
import type { Tone } from '../parts/status.tsx';
import { formatCount } from '../parts/words.ts';
import { nodeIdOf, ownTasksOf } from '../run/entries.ts';

export type TaskState = CallState | 'reached';

/** The colour of each state. A task that was called several times has the first of these that any call has. */
export const TONES: Record<TaskState, Tone> = {
  'undo failed': 'bad',
  'outcome unknown': 'bad',
  retrying: 'warn',
  'being undone': 'back',
  running: 'busy',
  waiting: 'busy',
  failed: 'bad',
  faulted: 'bad',
  'failed and undone': 'warn',
  'settled by hand': 'back',
  undone: 'back',
  cancelled: 'quiet',
  stopped: 'quiet',
  done: 'good',
  started: 'good',
  reached: 'good',
};

export interface Mark {
  /** What gives the task its colour. */
  state: TaskState;
  /** The state or, for a task that was called several times, such counts as "3 done, 1 undone". */
  text: string;
  /** The task failed each time, so the run never went on from it. */
  isDeadEnd: boolean;
}

function markOf(states: TaskState[]): Mark {
  const counts = new Map<TaskState, number>();
  for (const state of states) counts.set(state, (counts.get(state) ?? 0) + 1);
  const state = (Object.keys(TONES) as TaskState[]).find((one) => counts.has(one))!;
  const parts = CALL_STATES.filter((one) => counts.has(one)).map((one) => `${formatCount(counts.get(one)!)} ${one}`);
  const isDeadEnd = states.every((one) => one === 'failed' || one === 'faulted');
  return { state, text: states.length === 1 ? state : parts.join(', '), isDeadEnd };
}

/**
 * Marks the tasks that the run entered. A `wait` or a `listen` that nothing has followed is where the run is now, or
 * where it stopped.
 */
function markEntered({ nodes, edges }: Graph, view: RunView, marks: Map<string, TaskState>): void {
  const lastEntry = new Map(ownTasksOf(view).map(({ task }, index) => [task, index]));
  const isFollowed = (id: string, since: number, seen = new Set([id])): boolean =>
    edges.some(({ from, to, kind }) => {
      if (from !== id || kind === 'undone-by' || seen.has(to)) return false;
      return (lastEntry.get(to) ?? -1) > since || isFollowed(to, since, seen.add(to));
    });
  for (const { id, kind } of nodes) {
    const entry = lastEntry.get(id);
    if (entry === undefined) continue;
    const isHere = (kind === 'wait' || kind === 'listen') && view.status !== 'completed' && !isFollowed(id, entry);
    marks.set(id, kind === 'raise' ? 'failed' : !isHere ? 'reached' : isFinished(view.status) ? 'stopped' : 'waiting');
  }
}

/** How each task stands: as its calls do or, if it has made none, as the rest of the view says. */
export function marksOf(graph: Graph, view: RunView): Map<string, Mark> {
  const marks = new Map<string, TaskState>([[START.id, 'reached']]);
  if (view.status === 'completed') marks.set(END.id, 'reached');
  markEntered(graph, view, marks);
  for (const { task, position, message } of view.timeline)
    if (task && !position && message === 'passed the point of no return' && marks.has(task)) marks.set(task, 'done');
  if (view.error?.instance) marks.set(view.error.instance, 'failed');
  for (const { kind, task } of view.incidents) if (kind === 'past-commit') marks.set(task, 'failed');

  const called = new Map<string, TaskState[]>();
  for (const call of view.invocations) {
    const id = nodeIdOf(call);
    if (!called.has(id)) called.set(id, []);
    called.get(id)!.push(call.state);
  }
  for (const { kind, task } of view.incidents) if (kind === 'needs-review') called.set(task, ['outcome unknown']);
  for (const { task, wholeBody } of view.pending) {
    if (wholeBody && called.has(task)) called.get(task)!.push('retrying');
    else if (wholeBody) marks.set(task, 'retrying');
  }
  const all = [...Array.from(marks, ([id, state]): [string, TaskState[]] => [id, [state]]), ...called];
  return new Map(all.map(([id, states]) => [id, markOf(states)]));
}
