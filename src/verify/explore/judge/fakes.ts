import { messageOf } from '../../../core/failure.ts';
import type { Played } from '../play/trace.ts';
import { describeError, nameOf, onOneLine, type Suspicion } from './suspicion.ts';

export function judgeRepeats({ trace }: Played): Suspicion[] {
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

/** A run that has been handed to an operator is not at its end, unless the handing over is itself a finding. */
export function hasSettled({ end, runs }: Played, found: Suspicion[]): boolean {
  const isFound = (task: string) => found.some((one) => one.rule === 'unknown-outcome' && one.task === task);
  return (
    end === 'ended' &&
    runs.every(({ state }) => state.incidents.every(({ kind, task }) => kind === 'unknown-outcome' && isFound(task)))
  );
}

/** The blame goes to what else the schedule showed, or else to where its last fault struck. */
export async function judgeInvariant({ fakes, runs, trace }: Played, found: Suspicion[]): Promise<Suspicion[]> {
  const [root] = runs;
  let reason = '';
  try {
    if ((await fakes!.invariant!(root!.ending!)) !== false) return [];
  } catch (error) {
    reason = `: ${onOneLine(messageOf(error))}`;
  }
  const struck = trace.findLast((one) => one.kind === 'attempt' && !!one.fault);
  const fallback = struck?.kind === 'attempt' ? { outline: struck.outline, task: struck.request.task } : undefined;
  const { outline, task } = found.find(({ holds }) => !holds) ?? fallback ?? { outline: root!.outline, task: '/' };
  const message = `the invariant is broken when the run has ended as ${root!.ending!.status}${reason}`;
  return [
    { rule: 'invariant', outline, task, message, fix: 'Follow the story to the effect that is missing or left over.' },
  ];
}
