import type { AttemptView, LogLine, RunView } from '../../hosts/run-view.ts';

/** One row of a run's timeline: an attempt, or anything else that happened. */
export type TimelineEntry = { at: string; task?: string } & (
  | { line: LogLine; attempt?: undefined }
  | {
      attempt: AttemptView;
      line?: undefined;
      /** For an attempt inside an undo: the task that is being taken back. */
      undoes?: string;
    }
);

/**
 * Replaces the log lines about each attempt with the attempt itself. The order of the lines decides between events in
 * the same millisecond.
 */
function merge({ attempts, timeline }: RunView): TimelineEntry[] {
  const unmatched = new Map<string | undefined, AttemptView[]>();
  for (const attempt of attempts.toReversed()) {
    if (!unmatched.has(attempt.task)) unmatched.set(attempt.task, []);
    unmatched.get(attempt.task)!.push(attempt);
  }
  const matched = new Map<string, AttemptView>();
  const entryOf = (attempt: AttemptView): TimelineEntry => ({ at: attempt.startedAt, task: attempt.task, attempt });
  const entries = timeline.flatMap((line): TimelineEntry[] => {
    const { at, task, attempt: number, message } = line;
    const next = unmatched.get(task)?.at(-1);
    if (next && next.attempt === number && message.endsWith('started')) {
      matched.set(`${number} ${task}`, unmatched.get(task)!.pop()!);
      return [entryOf(next)];
    }
    // A step also succeeds when an operator says that it did.
    const attempt = matched.get(`${number} ${task}`);
    return attempt && (message !== 'succeeded' || attempt.outcome === 'succeeded') ? [] : [{ at, task, line }];
  });
  const rest = [...unmatched.values()].flatMap((left) => left.toReversed().map(entryOf));
  return rest.length === 0
    ? entries
    : [...entries, ...rest].sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
}

export function timelineEntriesOf(view: RunView): TimelineEntry[] {
  const entries = merge(view);
  const undoneBy = new Map<string, string | undefined>();
  let undoing: string | undefined;
  for (const entry of entries) {
    if (entry.line?.message === 'undoing') undoing = entry.task;
    if (!entry.attempt?.undo) continue;
    const { attempt, task, idempotencyKey = task } = entry.attempt;
    if (attempt === 1) undoneBy.set(idempotencyKey, undoing);
    entry.undoes = undoneBy.get(idempotencyKey) ?? undoing;
  }
  return entries;
}
