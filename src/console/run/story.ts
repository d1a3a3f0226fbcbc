import type { AttemptView, LogLine, RunView } from '../../hosts/run-view.ts';

/** One row of a run's timeline: an attempt, or anything else that happened. */
export type Moment = { at: string; task?: string } & (
  | { line: LogLine; attempt?: undefined }
  | {
      attempt: AttemptView;
      line?: undefined;
      /** For an attempt inside an undo: the task that is being taken back. */
      undoes?: string;
    }
);

/** Each attempt takes the place of the lines about it. Their order settles what happened within one millisecond. */
function merge({ attempts, timeline }: RunView): Moment[] {
  const untold = new Map<string | undefined, AttemptView[]>();
  for (const attempt of attempts.toReversed()) {
    if (!untold.has(attempt.task)) untold.set(attempt.task, []);
    untold.get(attempt.task)!.push(attempt);
  }
  const told = new Map<string, AttemptView>();
  const momentOf = (attempt: AttemptView): Moment => ({ at: attempt.startedAt, task: attempt.task, attempt });
  const moments = timeline.flatMap((line): Moment[] => {
    const { at, task, attempt: number, message } = line;
    const next = untold.get(task)?.at(-1);
    if (next && next.attempt === number && message.endsWith('started')) {
      told.set(`${number} ${task}`, untold.get(task)!.pop()!);
      return [momentOf(next)];
    }
    // A step also succeeds when an operator says that it did.
    const attempt = told.get(`${number} ${task}`);
    return attempt && (message !== 'succeeded' || attempt.outcome === 'succeeded') ? [] : [{ at, task, line }];
  });
  const rest = [...untold.values()].flatMap((left) => left.toReversed().map(momentOf));
  return rest.length === 0
    ? moments
    : [...moments, ...rest].sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
}

export function storyOf(view: RunView): Moment[] {
  const moments = merge(view);
  const undoneBy = new Map<string, string | undefined>();
  let undoing: string | undefined;
  for (const moment of moments) {
    if (moment.line?.message === 'undoing') undoing = moment.task;
    if (!moment.attempt?.undo) continue;
    const { attempt, task, idempotencyKey = task } = moment.attempt;
    if (attempt === 1) undoneBy.set(idempotencyKey, undoing);
    moment.undoes = undoneBy.get(idempotencyKey) ?? undoing;
  }
  return moments;
}
