import type { Note } from '../../../core/notes.ts';
import type { Fakes } from '../options.ts';
import type { Case } from '../read/catalogue.ts';
import type { Outline } from '../read/outline.ts';
import type { Choices } from './choices.ts';
import type { Facts } from './facts.ts';
import type { SimulatedRun } from './simulated-run.ts';

/** `outline` is the workflow that holds the task. For an undo that a child handed over, that is not the run's own. */
export type Happening = Facts & { run: SimulatedRun; outline: Outline; time: number };
export type Of<Kind> = Extract<Happening, { kind: Kind }>;

/** Whether a service has carried out a step that is not a reconciler's or another read. */
export const hasEffect = (one: Happening): one is Of<'attempt'> =>
  one.kind === 'attempt' && !!one.served && !one.served.error && !one.served.isRead;

/**
 * - `ended`: the run completed, faulted or was cancelled.
 * - `held`: it waits for an operator, as it was written to.
 * - `bug`: its code threw.
 * - `stalled`: it waits for a message, with no deadline.
 * - `endless`: it keeps repeating what cannot succeed.
 * - `cut`: it was still going at the limit on a schedule's length.
 */
export type End = 'ended' | 'held' | 'bug' | 'stalled' | 'endless' | 'cut';

/** One schedule, played. With several runs, `end` is that of the first which has not ended, and `case` is the first's. */
export interface Played {
  end: End;
  trace: Happening[];
  /** Each run that was started, and then its children. */
  runs: SimulatedRun[];
  choices: Choices;
  case: Case;
  fakes: Fakes | undefined;
  /** Some of its data was not the user's own. */
  isMadeUp: boolean;
  /** With several runs, the part of each. */
  sides?: Played[];
  /** Where it ended, if positions were compared. */
  position?: string;
}

/** What a reconciler said in the end, if this happening is that. */
export const lastAnswerIn = (one: Happening): Extract<Note, { kind: 'reconcile' }> | undefined =>
  one.kind === 'note' && one.note.kind === 'reconcile' && one.note.delay === undefined ? one.note : undefined;
