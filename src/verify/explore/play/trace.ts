import type { StepOutcome, StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { Note } from '../../../core/notes.ts';
import type { Problem } from '../../../core/problem.ts';
import type { Ending, RunEvent, Undo } from '../../../core/state.ts';
import type { AttemptResult } from '../../../steps/attempt.ts';
import type { Fakes } from '../options.ts';
import type { Case } from '../read/catalogue.ts';
import type { Outline } from '../read/outline.ts';
import type { Choices } from './choices.ts';
import type { Fault } from './faults.ts';
import type { SimulatedRun } from './simulated-run.ts';

/** What the service behind a step did. */
export interface Served {
  output?: Json;
  /** What a fake or a real step threw. */
  error?: Problem;
  unknown?: boolean;
  /** The whole result of a fake or a real step. */
  result?: AttemptResult;
  by: 'code' | 'sample' | 'other-sample';
  /** The output is not made up. */
  isOwn?: boolean;
  /** Set if the step had succeeded under this key before: whether the repeat changed the fakes' state, or failed. */
  repeat?: 'same' | 'changed' | 'failed';
}

export type Facts =
  /** `site` is where TypeScript code made the call. */
  | { kind: 'note'; note: Note; inUndo: boolean; undo?: Undo; site?: string }
  | {
      kind: 'attempt';
      request: StepRequest;
      fault?: Fault;
      /** Absent if the request never reached the service. */
      served?: Served;
      isEffect: boolean;
      toldToStop: boolean;
      /** A timer of the workflow is due before the attempt would end. */
      outlastsTimer: boolean;
    }
  | { kind: 'outcome'; request: StepRequest; outcome: StepOutcome; attempts: number; isEffect: boolean }
  /** `interrupts` names the steps and listeners that were waiting when it fired. */
  | { kind: 'timer'; id: string; duration: number; interrupts: string[] }
  /** `isUnknown`: it is not among the workflows given. */
  | { kind: 'child-ended'; workflow: string; ending: Ending; isUnknown?: boolean }
  | { kind: 'slow'; task: string }
  | { kind: 'cancel' }
  | { kind: 'event'; event: RunEvent; isOther: boolean }
  /** `unwanted`: the listener took none of the events that there were to give. */
  | { kind: 'silence'; task: string; unwanted?: boolean };

/** `outline` is the workflow that holds the task. For an undo that a child handed over, that is not the run's own. */
export type Happening = Facts & { run: SimulatedRun; outline: Outline; time: number };
export type Of<Kind> = Extract<Happening, { kind: Kind }>;

/**
 * - `ended`: the run completed, faulted or was cancelled.
 * - `held`: it waits for an operator, as it was written to.
 * - `bug`: its code threw.
 * - `stalled`: it waits for a message, with no deadline.
 * - `endless`: it keeps repeating what cannot succeed.
 * - `cut`: it was still going at the limit on a schedule's length.
 */
export type End = 'ended' | 'held' | 'bug' | 'stalled' | 'endless' | 'cut';

/** One schedule, played. */
export interface Played {
  end: End;
  trace: Happening[];
  /** The run that was started, and then its children. */
  runs: SimulatedRun[];
  choices: Choices;
  case: Case;
  fakes: Fakes | undefined;
  /** Some of its data was not the user's own. */
  isMadeUp: boolean;
}
