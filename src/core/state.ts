import type { Answers, KeptCall } from './answers.ts';
import type { ChildRequest, StepRequest } from './host.ts';
import type { Json, JsonObject } from './json.ts';
import type { Epochs, Key, SharedKey } from './keys.ts';
import type { ChildLocks, RunLock } from './lock.ts';
import type { StepPolicy } from './policy.ts';
import type { Problem } from './problem.ts';
import type { SeenEvents } from './seen-events.ts';
import type { Tags } from './tags.ts';

// Everything here is plain data: a run can be restarted from it, and repaired after its code is gone.

/** What is fixed when a run starts. */
export interface RunInfo {
  id: string;
  workflow: string;
  /** Makes keys differ between two runs that reuse an id. */
  nonce: string;
  /** The key epochs and answers that a child inherits from earlier children at its position. */
  epochs?: Epochs;
  answers?: Answers;
  /** The run is a child inside a task that has an undo, which would take back the child's effects too. */
  undoable?: boolean;
  input: Json;
  /** Set if the workflow's schema changed the input: a digest of what the caller gave, to recognise a repeated start. */
  given?: string;
  /** Why the input does not fit the workflow's schema, where no caller could be refused. The run fails at once. */
  refusal?: string;
  startedAt: number;
  /** The content hash of the workflow file that the run is pinned to. */
  definition?: string;
  /** The run that awaits this one, and the id under which it does. */
  parent?: { id: string; operation: string };
  /** The runs that await its parent, outermost first. Their locks do not hold this run up. */
  ancestors?: string[];
  /** The namespace and version of this workflow that the starting run asked for. */
  wanted?: { namespace?: string; version?: string };
  /** The headers of the trace that its steps join. */
  trace?: Record<string, string>;
  lifecycle?: Lifecycle;
  /** The tags that it starts with. */
  tags?: Tags;
  /** For a run that `cron` or `every` started: the time that it is for. */
  scheduledAt?: number;
  /** For a run that `schedule.on` started: the identities of its events, and when the last was published. */
  trigger?: { events: string[]; at: number };
  /** For a run that an application's transaction started: when it asked. Events from then on are kept for the run. */
  requestedAt?: number;
}

/** Which of the standard's lifecycle events a run has, and how they name its workflow. */
export interface Lifecycle {
  level: 'workflow' | 'task';
  namespace: string;
  version: string;
}

export interface StepUndo {
  step: string;
  /** Without it, the step receives the same facts as `$undo` holds. */
  input?: Json;
  policy: StepPolicy;
  /**
   * `input` was computed by code that no longer matched the recorded call, so the undo runs only if an operator retries
   * it.
   */
  isUnsure?: boolean;
}

export type UndoWork =
  | StepUndo
  /** The `undo` of the task at `pointer`. `origin` is set when a child run handed it over. */
  | { pointer: string; variables: JsonObject; origin?: { info: RunInfo; context: Json } };

export interface UndoPlan {
  work: UndoWork;
  /** The workflow's code works out the input from the call's output. */
  isComputed?: boolean;
  /** Registered before the task starts, not when it succeeds. */
  afterAttempt?: boolean;
  /** How long to wait first if the outcome is unknown. */
  settle?: number;
  /** If it fails for good, the undos after it wait for an operator. */
  blocks?: boolean;
  /** The business keys of the steps inside its task, which it takes back too. */
  innerKeys?: SharedKey[];
  /** The child that handed this undo over never learned whether the effect happened. */
  doubted?: boolean;
}

/** A registered undo, with the facts of the effect that it takes back. */
export interface Undo extends UndoPlan {
  /** The sequence number of its registration. */
  order: number;
  position: string;
  task: string;
  input: Json;
  output: Json;
  key: Key;
  /** How often this position had been undone before, alone and counting the tasks around it. */
  epoch: { own: number; total: number };
  /** The position of the child run that handed this undo to its parent. */
  child?: string;
  /** The children with chosen ids that it came through, at any depth. */
  namedChildren?: { position: string; runId: string }[];
  /** The ids of the child runs whose work it takes back, at any depth. Absent on a host that gives no `Ending.run`. */
  childRuns?: string[];
  /** The position of the undo's step that failed last. */
  failedAt?: string;
  /** The key seed of the step that failed when the undo last ran. */
  failedKeySeed?: string;
  /** Present if an operator gave `output`, for a step in doubt. It may be mistyped, so a retry can correct it. */
  given?: GivenOutput;
}

export interface GivenOutput {
  /** Of the step in doubt. */
  id: string;
  keySeed: string;
  /** The undo's input was computed from the output, by the call's `with`. */
  isComputed: boolean;
  corrections: number;
}

interface IncidentBase {
  id: string;
  task: string;
  error: Problem;
  at: number;
  /** The incident is blocking: the run waits until it is repaired. */
  holds?: boolean;
  /** The incident is suppressed, because the run may still settle it without an operator. */
  quiet?: boolean;
}

export interface FailedUndo extends IncidentBase {
  kind: 'failed-undo';
  undo: Undo;
  /** The error that caused the undoing. */
  cause: Problem;
  /** Set if a step of the undo may have had its effect: when its provider forgets the key. */
  keyExpiresAt?: number;
}

export interface UnknownOutcome extends IncidentBase {
  kind: 'unknown-outcome';
  request: StepRequest;
  since: number;
  /** Overrides the request's idempotency window, since the step's definition may have set another. */
  keyWindow?: number;
  abandoned?: boolean;
  /**
   * The undo to run if the effect turns out to have happened. It is `by-hand` if only the workflow's code could compute
   * it.
   */
  undo?: Undo | 'by-hand';
  /** Set with `by-hand`: the undo without its input, which the call's `with` computes from the output. */
  computedUndo?: Undo;
  /** The effect happened, and an operator has been asked to undo it by hand. */
  found?: boolean;
  shared?: SharedKey;
  /** How many times the undo has run while the outcome stayed unknown. */
  undone?: number;
  /** The undo's step that failed when a repair ran the undo once more. */
  failedUndoStep?: { position: string; keySeed: string };
}

/** An uncaught error past the point of no return. */
export interface PastCommit extends IncidentBase {
  kind: 'past-commit';
  /** Of the call that failed, which a retry sends again. Absent if the error is not known to be a step's. */
  keySeed?: string;
}

/** Something that may be wrong, and that only a person can check and put right. Its error says what. */
export interface NeedsReview extends IncidentBase {
  kind: 'needs-review';
  /** The business key of an effect that the operator is asked to take back. */
  shared?: SharedKey;
}

/** Something that needs an operator. */
export type Incident = FailedUndo | UnknownOutcome | PastCommit | NeedsReview;

/** A CloudEvent. */
export type RunEvent = JsonObject & { id: string; source: string; type: string };

/** A child's `undos`, `locks`, `epochs`, `answers` and `innerKeys` pass to its parent. */
export type Ending = (
  | { status: 'completed'; output: Json; undos?: Undo[]; locks?: { from: string; names: string[] }; detached?: true }
  | { status: 'faulted' | 'cancelled'; error: Problem }
) &
  Pick<RunState, 'epochs' | 'answers' | 'innerKeys'> & {
    /** Another caller's run had the child's chosen id. */
    isForeign?: true;
    /** The child's id, from a host that wants to be told in notes when the child's work is undone. */
    run?: string;
  };

/** Undoing in progress. It is updated after each undo, so that it can resume after a restart. */
export interface Unwinding {
  /** Only undos whose `order` is at least this are run. */
  mark: number;
  error: Problem;
  undoErrors: Problem[];
}

/** An event queued for one task. A published event has `isUnread` until any `listen` of the run takes it. */
export type QueuedEvent = [owner: string, event: RunEvent, isUnread?: boolean];

export interface RunState extends SeenEvents {
  undos: Undo[];
  /** Segments of older undos that the host stores, oldest first. `last` is the `order` of a segment's newest undo. */
  segments: { reference: Json; last: number }[];
  nextOrder: number;
  /** Absent until something is undone, because looking a position up means hashing its string. */
  epochs?: Epochs;
  incidents: Incident[];
  nextIncident: number;
  /** The ids of the incidents that an operator has undone by hand, so that a repeated resolve is recognised. */
  undoneByHand?: string[];
  /** A published event is queued under the position of a `listen`, and messages under the id of their subscription. */
  inbox: (RunEvent | QueuedEvent)[];
  /** The latest names that steps passed to `step.secret`. */
  secretsRead?: string[];
  /** All the run's tags, once it has changed them. */
  tags?: Tags;
  /** How many random numbers were drawn. */
  draws: number;
  /** How many questions reconcilers were asked. */
  questions?: number;
  /** `$context` of a workflow file, which its undos can read after it has ended. */
  context: Json;
  /** By key seed. */
  answers?: Answers;
  /** The calls made before a redrive, by task. */
  keptCalls?: Record<string, KeptCall[]>;
  /** The business keys used inside unfinished tasks that have an undo, by position. */
  innerKeys?: Record<string, SharedKey>;
  /** What a `catch` is retrying, or a reconciler is being asked about, by position. */
  retrying?: Record<string, { since: number; task: string; error: Pick<Problem, 'type'> }>;
  lock?: RunLock;
  /** By the id of the child. */
  childLocks?: Record<string, ChildLocks>;
  committed?: boolean;
  /** An operator has cancelled the run by force. */
  forced?: boolean;
  /** The children that were running at a forced cancel. They must end before anything is undone. */
  children?: ChildRequest[];
  /** Set once the run has failed or been cancelled, and is running its undos. */
  failing?: Unwinding & { status: 'faulted' | 'cancelled' };
  ending?: Ending;
  /** The workflow's progress, in a form that its language defines. */
  program?: unknown;
}

export const initialState = ({ epochs, answers }: Pick<RunInfo, 'epochs' | 'answers'> = {}): RunState => ({
  undos: [],
  segments: [],
  nextOrder: 0,
  epochs: epochs && { ...epochs },
  answers: answers && { ...answers },
  incidents: [],
  nextIncident: 1,
  inbox: [],
  seenEvents: [],
  draws: 0,
  context: {},
});
