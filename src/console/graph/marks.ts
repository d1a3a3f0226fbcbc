import { isFinished } from '../../core/status.ts';
import { END, type Graph, START } from '../../dsl/graph/model.ts';
import type { AttemptView, IncidentView, LogLine, RunView } from '../../hosts/run-view.ts';
import type { Tone } from '../parts/status.tsx';
import type { TimelineEntry } from '../run/entries.ts';
import { nodeIdOf } from './history.ts';

/** The states that the graph shows for a task, each with its colour. */
export const TONES = {
  reached: 'good',
  done: 'good',
  running: 'busy',
  waiting: 'busy',
  retrying: 'warn',
  failed: 'bad',
  'outcome unknown': 'bad',
  'undo failed': 'bad',
  'being undone': 'back',
  undone: 'back',
  'failed and undone': 'warn',
  'settled by hand': 'back',
  stopped: 'quiet',
} satisfies Record<string, Tone>;
export type TaskState = keyof typeof TONES;

const OUTCOMES: Record<AttemptView['outcome'], TaskState> = {
  running: 'running',
  succeeded: 'done',
  failed: 'failed',
  stopped: 'stopped',
  crashed: 'failed',
};
const STATE_BY_MESSAGE = new Map<string, TaskState>([
  ['undoing', 'being undone'],
  ['undone', 'undone'],
  ['succeeded', 'done'],
  ['cancelled', 'stopped'],
  ['passed the point of no return', 'done'],
]);
const RESOLVED: Record<string, TaskState> = {
  'as succeeded': 'done',
  'as failed': 'failed',
  'by hand': 'settled by hand',
};
const INCIDENTS: Record<IncidentView['kind'], TaskState> = {
  'failed-undo': 'undo failed',
  'unknown-outcome': 'outcome unknown',
  'past-commit': 'failed',
  'needs-review': 'outcome unknown',
};

/**
 * Marks the tasks that the run entered. A `wait` or a `listen` that nothing has followed is where the run is now, or
 * where it stopped.
 */
function markEntered({ nodes, edges }: Graph, view: RunView, marks: Map<string, TaskState>): void {
  const lastEntry = new Map(view.tasks.map(({ task }, index) => [task, index]));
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

function markTimeline(entries: TimelineEntry[], marks: Map<string, TaskState>): void {
  const incidentTasks = new Map<string, string | undefined>();
  // An undo that is registered before the attempt runs for a task that failed, too.
  const failed = new Set<string>();
  function read({ task, message, level }: LogLine) {
    const opened = level === 'error' && /\(([a-z-]+-\d+)\)/.exec(message)?.[1];
    if (opened) incidentTasks.set(opened, task);
    const [, target = '', how = ''] =
      /^an operator resolved (.+?) (as succeeded|as failed|by hand)/.exec(message) ?? [];
    // To resolve a failure past the point of no return is to give up, and the task stays failed.
    if (target.startsWith('past-commit')) return;
    const subject = incidentTasks.get(target) ?? task;
    const mark = target.startsWith('failed-undo')
      ? 'settled by hand'
      : (RESOLVED[how] ?? STATE_BY_MESSAGE.get(message));
    if (subject && mark) marks.set(subject, mark === 'undone' && failed.has(subject) ? 'failed and undone' : mark);
    if (subject && mark === 'done') failed.delete(subject);
  }
  for (const entry of entries) {
    if (entry.line) read(entry.line);
    else {
      const [id, mark] = [nodeIdOf(entry)!, OUTCOMES[entry.attempt.outcome]];
      marks.set(id, mark);
      if (mark === 'failed') failed.add(id);
      else failed.delete(id);
    }
  }
}

/**
 * Each task's state. Later sources override earlier ones: the tasks entered, then the timeline, then the incidents and
 * pending steps.
 */
export function marksOf(graph: Graph, view: RunView, entries: TimelineEntry[]): Map<string, TaskState> {
  const marks = new Map<string, TaskState>([[START.id, 'reached']]);
  if (view.status === 'completed') marks.set(END.id, 'reached');
  markEntered(graph, view, marks);
  if (view.error?.instance) marks.set(view.error.instance, 'failed');
  markTimeline(entries, marks);
  for (const { kind, task } of view.incidents) marks.set(task, INCIDENTS[kind]);
  const latest = new Map(entries.filter(({ attempt }) => attempt).map((entry) => [entry.task, entry]));
  for (const { task, lastError } of view.pending) {
    const last = latest.get(task);
    marks.set(
      (last && nodeIdOf(last)) ?? task,
      lastError ? 'retrying' : last?.attempt?.outcome === 'running' ? 'running' : 'waiting',
    );
  }
  return marks;
}
