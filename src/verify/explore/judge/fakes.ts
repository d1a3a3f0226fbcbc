import { formatDuration } from '../../../core/duration.ts';
import { messageOf } from '../../../core/failure.ts';
import { askedAbout } from '../../../core/reconcile.ts';
import type { Of, Played } from '../play/trace.ts';
import { type Candidate, describeError, nameOf, onOneLine } from './candidate.ts';

export function judgeRepeats({ trace }: Played): Candidate[] {
  return trace.flatMap((one) => {
    if (one.kind !== 'attempt' || (one.served?.repeat ?? 'same') === 'same') return [];
    const { task } = one.request;
    const { error } = one.served!;
    return {
      rule: 'not-idempotent',
      outline: one.outline,
      task,
      message: `repeated under its key, ${nameOf(task)} ${error ? `fails for good (${describeError(error)})` : 'has its effect again'}`,
      fix: 'Have the service remember step.idempotencyKey, and answer a repeat as it did the first time.',
    };
  });
}

/**
 * Whether the invariant should hold yet. It need not while a run waits for an operator, unless that incident is itself
 * a finding.
 */
export function hasSettled({ end, runs }: Played, found: Candidate[]): boolean {
  const isFound = (task: string) => found.some((one) => one.rule === 'unknown-outcome' && one.task === task);
  return (
    end === 'ended' &&
    runs.every(({ state }) => state.incidents.every(({ kind, task }) => kind === 'unknown-outcome' && isFound(task)))
  );
}

/**
 * A broken invariant is attributed to the task of another finding in the schedule, or else to a read that lagged, or
 * to the task of its last fault.
 */
export async function judgeInvariant({ fakes, runs, trace }: Played, found: Candidate[]): Promise<Candidate[]> {
  const [root] = runs;
  const endings = runs.flatMap(({ parent, ending }) => (parent ? [] : [ending!]));
  let reason = '';
  try {
    if ((await fakes!.invariant!(...endings)) !== false) return [];
  } catch (error) {
    reason = `: ${onOneLine(messageOf(error))}`;
  }
  const stale = trace.findLast((one): one is Of<'attempt'> => one.kind === 'attempt' && !!one.served?.staleBy);
  const struck = stale ?? trace.findLast((one) => one.kind === 'attempt' && !!one.fault && !askedAbout(one.request.id));
  const fallback = struck?.kind === 'attempt' ? { outline: struck.outline, task: struck.request.task } : undefined;
  const cause = found.find(({ isConfirmed }) => !isConfirmed);
  const { outline, task } = cause ?? fallback ?? { outline: root!.outline, task: '/' };
  const statuses = new Intl.ListFormat('en-GB').format(endings.map(({ status }) => status));
  const message = `the invariant is broken when the ${endings.length > 1 ? 'runs have' : 'run has'} ended as ${statuses}${reason}`;
  const fix =
    stale?.request.task === task
      ? `${nameOf(task)} can be ${formatDuration(stale.served!.staleBy!.lag)} behind. Wait that long before it, read where there is no lag, or have the write check its own condition.`
      : cause
        ? `Correct the ${cause.rule} of ${nameOf(task)} first, which this schedule has too.`
        : endings.length > 1
          ? "Follow the story to the effect that is missing or left over. If the runs got in each other's way, give the workflow a `lock`, or have the write or the undo check its own condition."
          : 'Follow the story to the effect that is missing or left over.';
  return [{ rule: 'invariant', outline, task, message, fix }];
}
