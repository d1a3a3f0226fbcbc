import { MOST_REPEATS } from '../play/attempts.ts';
import type { Of, Played } from '../play/trace.ts';
import { type Candidate, describeError, gap, isFile, nameOf, onMadeUpData } from './candidate.ts';

const count = (number: number) => number.toLocaleString('en');

function stalled({ runs }: Played): Candidate[] {
  const { outline, execution } = runs.findLast(({ ending }) => !ending)!;
  const subscription = [...execution.operations.values()].find((operation) => operation.kind === 'step');
  const task = execution.run.inbox.awaited[0]?.name ?? subscription?.request.task ?? 'until';
  return [
    {
      rule: 'never-ends',
      outline,
      task,
      message: `the run waits for ever at ${nameOf(task)} if no message comes`,
      fix: isFile(outline) ? 'Give the task a `timeout`.' : 'Give the wait a `timeout`.',
    },
  ];
}

function endless({ trace, isMadeUp }: Played): Candidate[] {
  const { outline, request, fault, served } = trace.findLast((one): one is Of<'attempt'> => one.kind === 'attempt')!;
  const { task } = request;
  if (!fault && request.undoing) return [];
  if (!fault && isMadeUp && !served!.error!.benign) return [onMadeUpData(outline, task, served!.error!)];
  const retrying = trace.findLast((one) => one.kind === 'note' && one.note.kind === 'retry') as Of<'note'> | undefined;
  const how = fault ? 'has failed for good' : `keeps failing (${describeError(served!.error!)})`;
  return [
    {
      rule: 'never-ends',
      outline,
      task,
      spot: fault && retrying && 'task' in retrying.note ? { task: retrying.note.task, key: ['catch'] } : undefined,
      message: `${nameOf(task)} ${how}, and is still being tried after ${count(MOST_REPEATS)} attempts`,
      fix: 'Limit the retries, and do not retry an error that has `retryable: false`.',
    },
  ];
}

/** Finds tasks that loop for ever whatever the data, because none of them branches, waits or can fail. */
function circle({ trace }: Played): Candidate | undefined {
  const late = trace.slice(trace.length / 2);
  const tasks = new Set(
    late.flatMap((one) => (one.kind === 'note' && one.note.kind === 'task' ? [one.note.task] : [])),
  );
  const { outline, run } = late.at(-1)!;
  const definitions = [...tasks].map((task) => outline.definitionOf(task));
  const decides = definitions.some(
    (one) => !one || ['if', 'switch', 'listen', 'try', 'for', 'fork'].some((key) => key in one),
  );
  const hasDeadline = [...run.execution.operations.keys()].some((id) => id.includes(':timeout'));
  const task = [...tasks].findLast((pointer) => outline.definitionOf(pointer)?.then);
  if (decides || hasDeadline || run.parent || task === undefined) return undefined;
  const message = `${nameOf(task)} leads back in a circle that has no way out`;
  return {
    rule: 'never-ends',
    outline,
    task,
    spot: { task, key: ['then'] },
    message,
    fix: 'Give the loop a condition or a deadline.',
  };
}

export function judgeEnd(played: Played): Candidate[] {
  const unwanted = played.trace.flatMap((one) =>
    one.kind === 'silence' && one.unwanted
      ? gap(one.outline, one.task, `${nameOf(one.task)} took none of the events that it was offered: give \`events\``)
      : [],
  );
  if (played.end === 'stalled') return [...unwanted, ...stalled(played)];
  if (played.end === 'endless') return [...unwanted, ...endless(played)];
  if (played.end !== 'cut') return unwanted;
  const message = 'some schedules did not end and were cut off, and only their first turns were varied';
  return [...unwanted, circle(played) ?? gap(played.runs[0]!.outline, '/', message)];
}
