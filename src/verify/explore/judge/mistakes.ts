import { type Problem, standardName } from '../../../core/problem.ts';
import { describeBug } from '../../../hosts/journal/bugs.ts';
import type { SimulatedRun } from '../play/simulated-run.ts';
import type { Happening, Played } from '../play/trace.ts';
import type { Outline } from '../read/outline.ts';
import { type Candidate, describeError, nameOf, onMadeUpData } from './candidate.ts';

/** An expression that failed or data that does not fit its schema, and not an error that was raised on purpose. */
function isMistake(outline: Outline, { type, title, detail = '', instance = '' }: Problem): boolean {
  const name = standardName(type);
  if (name === 'validation') return /does not fit its schema|data accumulates/.test(detail);
  return (
    name === 'expression' &&
    title === 'Expression Error' &&
    (!outline.definitionOf(instance)?.raise || detail.includes('${'))
  );
}

function breaks({ isMadeUp }: Played, outline: Outline, task: string, error: Problem): Candidate {
  if (isMadeUp) return onMadeUpData(outline, task, error);
  const message = `${nameOf(task)} breaks: ${describeError(error)}`;
  return {
    rule: 'workflow-breaks',
    outline,
    task,
    message,
    fix: 'Make it cope with the data that this schedule leaves.',
  };
}

const lastTaskOf = (run: SimulatedRun, trace: Happening[]) =>
  trace
    .flatMap((one) => (one.run === run && one.kind === 'note' && one.note.kind === 'task' ? [one.note.task] : []))
    .at(-1);

function bugIn(run: SimulatedRun, played: Played): Candidate[] {
  const { stop } = run.execution;
  if (stop?.kind !== 'bug') return [];
  const { outline } = run;
  const { error } = describeBug(stop.error);
  if (outline.workflow.pinned) return [breaks(played, outline, error.instance ?? '/', error)];
  const task = lastTaskOf(run, played.trace) ?? '/';
  const site = error.instance;
  const inUndo = stop.error instanceof Error && stop.error.stack?.includes('inputOfUndo');
  // Guessed data is never null, so this null is the output of an undo that was registered before the attempt.
  if (inUndo && (!played.isMadeUp || /\bnull\b/.test(error.detail!))) {
    const message = `the undo of ${task} breaks while its input is worked out: ${describeError(error)}`;
    const fix =
      "Correct its `with`. With `after: 'attempt'` the output may be null: name the effect by the idempotencyKey.";
    return [{ rule: 'undo-breaks', outline, task, site, message, fix }];
  }
  if (/does not come from its `run`/.test(error.detail!))
    return [{ rule: 'workflow-breaks', outline, task, message: error.detail!, fix: 'Await only what `run` gives.' }];
  const { message, ...candidate } = breaks(played, outline, task, error);
  const subject = task === '/' ? 'the workflow' : `the code after ${task}`;
  return [{ ...candidate, site, message: subject + message.slice(nameOf(task).length) }];
}

/** Finds where the workflow's own expressions or code failed. On made-up data that is a gap, not a finding. */
export function judgeMistakes(played: Played): Candidate[] {
  const uncaught = played.runs.flatMap(({ outline, state: { failing, ending, incidents } }) => {
    const error = failing?.error ?? (ending && 'error' in ending ? ending.error : undefined);
    const errors = [error, ...incidents.filter(({ kind }) => kind === 'past-commit').map(({ error }) => error)];
    return errors.flatMap((one) => (one ? [{ outline, error: one }] : []));
  });
  const caught = played.trace.flatMap((one) =>
    played.isMadeUp && one.kind === 'note' && (one.note.kind === 'caught' || one.note.kind === 'retry')
      ? [{ outline: one.outline, error: one.note.error }]
      : [],
  );
  const mistakes = [...uncaught, ...caught].filter(
    ({ outline, error }) => outline.workflow.pinned && isMistake(outline, error),
  );
  return [
    ...mistakes.slice(0, 1).map(({ outline, error }) => breaks(played, outline, error.instance ?? '/', error)),
    ...played.runs.flatMap((run) => bugIn(run, played)),
  ];
}
