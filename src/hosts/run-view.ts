import type { Awaited, EventWait } from '../core/awaited.ts';
import type { Duration } from '../core/duration.ts';
import { isObject, type Json } from '../core/json.ts';
import type { LogLevel } from '../core/notes.ts';
import { type Problem, shortType } from '../core/problem.ts';
import type { RunStatus } from '../core/status.ts';
import type { Tags, TagValues } from '../core/tags.ts';

// What every host tells about a run. Times are ISO 8601.

export interface RunFilter {
  /** The run's id has this text anywhere in it. No character is special, and `A` to `Z` match in either case. */
  idContains?: string;
  workflow?: string;
  status?: RunStatus;
  /** The type of the error that ended or blocked the run, or that a step is being retried for. */
  errorType?: string;
  /** A step has been failing for at least this long. */
  retryingFor?: Duration;
  /** The run is blocked, or has a failed undo or an unknown outcome. */
  needsAttention?: boolean;
  /** A restored backup holds the run. */
  held?: boolean;
  /** The run waits for its lock. */
  waitingForLock?: boolean;
  /** The run waits for a lock that the run with this id holds. */
  lockHeldBy?: string;
  /** The run waits for an event or a signal. */
  waitingForEvent?: boolean;
  /** The run waits for an event of this type. `*` finds the filters that name no one type. */
  awaitedEvent?: string;
  /** A step is in line at the dependency of this name, or has failed there and is being retried. */
  dependency?: string;
  /** The id of a cause. */
  cause?: string;
  /** The run has all of these tags: `{ customer: 'c1' }`. */
  tags?: TagValues;
  /** The run started at this time or later: a date, ISO 8601 text, or how long ago, such as `2h`. */
  since?: Date | string;
  /** The run started before this time, which is given as `since` is. */
  until?: Date | string;
}

/** A filter as hosts get it. Its times are in milliseconds since 1970, and `tags` is never empty. */
export interface CheckedFilter extends Omit<RunFilter, 'tags' | 'since' | 'until'> {
  tags?: Tags;
  since?: number;
  until?: number;
}

/** Where a page of a list begins. At most one is given. */
export interface PageStart {
  /** The id of the last run of the page before. The page has the runs that follow it. */
  before?: string;
  /** The id of the first run of the page after. The page has the runs that come just ahead of it. */
  after?: string;
}

/** The first thing that keeps a run from a clean end. It holds no user data. */
export interface Cause {
  /** `bug`: the run waits for corrected code. `repairing`: it has ended, and a repair is still undoing. */
  kind: IncidentView['kind'] | 'bug' | 'retrying' | 'repairing';
  /** A task's name. Empty where none is to blame. */
  task: string;
  errorType: string;
}

/** The runs of one workflow that share a cause. */
export interface CauseGroup extends Cause {
  /** Of the cause, for a filter. */
  id: string;
  workflow: string;
  count: number;
  /** How many of them are blocked. */
  blocked: number;
  /** How many of them an operator's retry is under way for. */
  retried: number;
  /** Of the run that has been in this state for longest. */
  since: string;
  /** The id of the newest run. */
  example: string;
}

/** The runs of one workflow whose time has come, and that no process has taken up. */
export interface DueRuns {
  workflow: string;
  count: number;
  /** The id of the one that is next in line. */
  first: string;
}

export interface RunSummary {
  id: string;
  workflow: string;
  status: RunStatus;
  startedAt: string;
  updatedAt: string;
  needsAttention: boolean;
  /** Set while a restored backup holds the run. It does nothing, and its commands wait, until it is released. */
  held?: boolean;
  errorType?: string;
  retryingSince?: string;
  /** Absent if the run has none, or if they are encoded and there is no key. */
  tags?: Tags;
  /**
   * For a child that completed: the run above it that has since begun to undo it, and how that stands. It is in `show`,
   * and in lists on SQLite and PostgreSQL.
   */
  undoneBy?: { run: string; state: CallState };
}

/** How a call stands. `faulted`, `cancelled` and `started`, which means not awaited, are for child runs. */
export const CALL_STATES = [
  'done',
  'started',
  'waiting',
  'running',
  'retrying',
  'failed',
  'faulted',
  'stopped',
  'cancelled',
  'outcome unknown',
  'being undone',
  'undone',
  'failed and undone',
  'undo failed',
  'settled by hand',
] as const;
export type CallState = (typeof CALL_STATES)[number];

/** One call of a step or a child, with all its attempts. Each pass of a loop makes its own. */
export interface CallView {
  /** `task`: one that has an undo for all that is inside it. It is listed once that undo has begun. */
  kind: 'step' | 'child' | 'task';
  task: string;
  /** Where in the run it was made, such as `/each/@2/charge`. */
  position: string;
  state: CallState;
  startedAt: string;
  endedAt?: string;
  /** The id of the child run that it started. */
  run?: string;
  /** For a call inside an undo: the task of this run that is being taken back. */
  undoes?: string;
  /** Set if that undo was handed over by a child: its id. `task` is then a task of the child's workflow. */
  child?: string;
}

/** An undo that a child handed over when it completed, and that has begun since. */
export interface ChildUndo {
  /** In the child. It is empty for the undo of the task that started the child. */
  position: string;
  task: string;
  state: CallState;
  /** The id of the run that ran the undo. */
  by: string;
  at: string;
  /** The id of the incident that it opened in that run, if it failed. */
  incident?: string;
}

export interface ChildView {
  id: string;
  workflow: string;
  pending: boolean;
  /** It was started and not awaited, so it may still be running. */
  detached?: boolean;
  task: string;
  position: string;
  state: CallState;
  undos?: ChildUndo[];
}

export interface AttemptView extends Partial<Pick<CallView, 'position' | 'undoes' | 'child'>> {
  task: string;
  step: string;
  attempt: number;
  undo: boolean;
  idempotencyKey?: string;
  input?: Json;
  startedAt: string;
  endedAt?: string;
  outcome: 'running' | 'succeeded' | 'failed' | 'stopped' | 'crashed';
  output?: Json;
  error?: Problem;
  stack?: string;
  /** It did not succeed, but may have had its effect. */
  outcomeUnknown?: boolean;
}

/** How far a reconciler has got with a step that ended in doubt. */
export interface Inquiry {
  /** Of the step in doubt. */
  idempotencyKey?: string;
  /** What left the step in doubt. */
  stepError?: Problem;
  /** `not-yet`: a "no" before `settlesAt`. `none`: `lastError` says why. Absent until the first question has ended. */
  lastAnswer?: 'not-yet' | 'none';
  /** From then on a "no" is believed. */
  settlesAt?: string;
  /** If it has no answer, it calls for an operator by then. */
  givesUpAt?: string;
  /** It calls for an operator if so many more questions have no answer. */
  questionsLeft?: number;
}

/** A step that has no outcome yet. */
export interface PendingStep {
  /** Names it to `retry` and `resolve`. */
  id: string;
  task: string;
  step: string;
  undo: boolean;
  /** It is the body of a `try` that its `catch` will run again. That can be retried now, but not resolved. */
  wholeBody?: boolean;
  /** The step is in doubt, and this step is being asked about it. `attempt` then counts the questions. */
  reconciler?: string;
  /** Set with `reconciler`. */
  inquiry?: Inquiry;
  /** How many attempts have started. */
  attempt: number;
  /** Absent where the policy has no limit of count. */
  attemptLimit?: number;
  lastError?: Problem;
  lastHeartbeatAt?: string;
  lastHeartbeat?: Json;
  /** Absent while an attempt is running, or is waiting for its turn. */
  nextAttemptAt?: string;
  /** The dependency that it calls. Absent until it has made an attempt, or has had to wait. */
  dependency?: string;
  /** The dependency whose breaker or limits it is waiting for. */
  waitingFor?: string;
  /** The call's `tenant`. It is left out if it is encoded. */
  tenant?: string;
}

export interface IncidentView {
  /** Names it to `retry` and `resolve`. */
  id: string;
  kind: 'failed-undo' | 'unknown-outcome' | 'past-commit' | 'needs-review';
  task: string;
  at: string;
  error: Problem;
  /** The run is blocked until this is repaired. */
  blocks: boolean;
  /** Of the step whose effect is in question, or that failed past the point of no return. */
  idempotencyKey?: string;
  /** From then on a retry may make an effect twice, since the provider forgets a key that is in doubt. */
  keyExpiresAt?: string;
  /** If an undo failed, also one that a repair of an unknown outcome ran again: the key of the undo's step that failed. */
  undoKey?: string;
  /**
   * For a failed undo that a child handed over: the id of the run below this one that made the step, whose workflow
   * `task` is then of. The detail `state` leaves it out.
   */
  child?: string;
  /** An operator's retry is under way. `error` is from before it. */
  retrying?: boolean;
  /** The undo failed with an output that an operator gave. `retry` takes a corrected one. */
  canCorrectOutput?: boolean;
}

/**
 * Whether the incident is the unknown outcome of the call that failed past the point of no return. A retry of that
 * failure sends the call again. It does nothing for another call of the same task, which needs a repair of its own.
 */
export const isCoveredByPastCommit = ({ kind, idempotencyKey }: IncidentView, all: IncidentView[]): boolean =>
  kind === 'unknown-outcome' &&
  idempotencyKey !== undefined &&
  all.some((one) => one.kind === 'past-commit' && one.idempotencyKey === idempotencyKey);

/** One open filter of a `listen`, one `receive`, or one handler of signals. */
export interface EventWaitView extends Omit<EventWait, 'at'> {
  since: string;
  /** The earliest deadline of its task, of those around it, and of the run. */
  timesOutAt?: string;
}

/** One line of a run's story. */
export interface LogLine {
  at: string;
  level: LogLevel;
  workflow?: string;
  run?: string;
  task?: string;
  step?: string;
  attempt?: number;
  /** In a run's view: the position of the call that the line is about. */
  position?: string;
  /** In a run's view: the line is about undoing this child's work, and `task` is a task of the child's workflow. */
  child?: string;
  /** In a run's view: the line says that the event with this id was received or, as a warning, that it was not applied. */
  eventId?: string;
  message: string;
  /** What a workflow or a step logged beside its message. `message` ends with it too, as JSON. */
  data?: Json;
  /** Of the error that a step threw or logged, or of the bug that blocks a run. */
  stack?: string;
}

/**
 * How much of a run's past a view holds. `timeline` leaves `tasks`, `invocations` and `attempts` empty, and so the steps' inputs and
 * outputs out. `state` leaves the timeline empty too, and does not grow with the run's length.
 */
export const VIEW_DETAILS = ['full', 'timeline', 'state'] as const;
export type ViewDetail = (typeof VIEW_DETAILS)[number];

export interface RunView extends RunSummary {
  /** Inputs, outputs and the text of errors are left out, since they are encoded and there is no key. */
  encoded: boolean;
  parent?: string;
  /** The time of `cron` or `every` that the run is for, if one of them started it. */
  scheduledAt?: string;
  input?: Json;
  output?: Json;
  /** What ended the run, or what blocks it. */
  error?: Problem;
  /** Set while the run waits for corrected code. */
  bug?: { error: Problem; stack?: string };
  /** The run is past its point of no return. */
  committed: boolean;
  /** Set while the run waits for its lock. `key` is left out if it is encoded, and `heldBy` is the id of a run. */
  waitingForLock?: { key?: string; heldBy: string };
  /** Set once the run has asked for a lock, which it may have released since. `key` is left out if it is encoded. */
  lock?: { key?: string };
  /** Whether a live process is running it. */
  owned: boolean;
  /** `child`: the task is in an undo that this child handed over, and is of the child's workflow. */
  tasks: { name: string; task: string; startedAt: string; child?: string }[];
  invocations: CallView[];
  attempts: AttemptView[];
  pending: PendingStep[];
  timers: { id: string; until: string }[];
  /** Present while it waits for events: their types. `*` stands for a filter that names no one type. */
  awaitedEvents?: string[];
  /** The first 20 of those waits. */
  eventWaits?: EventWaitView[];
  /** The latest three events that were sent to the run, and that nothing has taken. They wait for a filter that they fit. */
  untakenEvents?: Awaited['untaken'];
  /** On Temporal: no worker has said how the run stands now, so the three members above may be incomplete or out of date. */
  waitsUnknown?: boolean;
  children: ChildView[];
  incidents: IncidentView[];
  timeline: LogLine[];
}

export const INCIDENT_NAMES: Record<IncidentView['kind'], string> = {
  'failed-undo': 'its undo failed',
  'unknown-outcome': 'its outcome is unknown',
  'past-commit': 'it failed past the point of no return',
  'needs-review': 'it must be checked by hand',
};

const LONGEST_DETAIL = 300;

/** An error in one line. */
export function describeProblem({ type, status, title, detail, cause, data }: Problem): string {
  // An HTTP error's detail is the raw body. If that was a problem, it reads better as one.
  const reply = cause && isObject(data) && isObject(data.body) && cause.type === data.body.type ? cause : undefined;
  const text = reply ? [reply.type, reply.detail ?? reply.title].filter(Boolean).join(': ') : (detail ?? title ?? '');
  const shown = text.length > LONGEST_DETAIL ? `${text.slice(0, LONGEST_DETAIL)}...` : text;
  return `${shortType(type)} (${status})${shown && `: ${shown}`}`;
}

export const describeChild = ({ pending, detached, state }: ChildView): string =>
  detached ? 'not awaited' : pending ? 'awaited' : state === 'done' ? 'completed' : state;

/** What a run above it has done to a child, or to one of its steps. */
export const describeUndoing = ({ run, state }: NonNullable<RunView['undoneBy']>): string =>
  `${state} ${state.endsWith('undone') ? 'by' : 'in'} the run ${run}`;

/** What people call a task: the last name in its pointer or position. */
export function taskName(task: string): string {
  const name = task.split('/').findLast((part) => !/^(\d*|@.*)$/.test(part)) ?? '';
  return name.replaceAll('~1', '/').replaceAll('~0', '~');
}

export interface OpenBreaker {
  dependency: string;
  since: string;
  /** When one call is next let through. */
  probeAt: string;
  /** The error that opened it. It has only types and statuses if its run is gone, or is encoded and there is no key. */
  error?: Problem;
  /** The id of the run that had that error. */
  run?: string;
}

/** The runs that the filter `dependency` finds. */
export interface HeldUpRuns {
  /** Those that have a step which has failed, and is being retried. */
  failed: number;
  /** The others, which wait for their turn. */
  inLine: number;
}

export type BreakerView = OpenBreaker & HeldUpRuns;
