import { type Attempts, CRASHES_BEFORE_ALONE, noAttempts, noteReconciler } from '../../../core/attempts.ts';
import type { StepRequest } from '../../../core/host.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import type { Problem } from '../../../core/problem.ts';
import type { AttemptEnd, AttemptStart } from '../../journal/entries.ts';
import { attemptStart, countAttempt, LOSSES, lostAttempt } from '../../shared/attempt-entries.ts';
import { brief, excerpt, sizeOf } from './payloads.ts';

/** The state of a step's attempts. It passes from one activity execution to the next as the details of a heartbeat. */
export interface StepRecord {
  attempts: Attempts;
  /** The latest attempts, for `show`. */
  log: (AttemptStart | AttemptEnd)[];
  /** The server's attempt number of the last activity execution that ended normally. Any later execution was lost. */
  tries: number;
  task: string;
  /** Identifies the last `Doubt` that was signalled to the workflow, so that it is not sent twice. */
  told?: string;
  retryAt?: number;
  /** When the step last called `heartbeat`. */
  beatAt?: number;
  /** The dependency that it is waiting for. */
  queued?: string;
  /** How many workers in a row did not have the step, or the one that would undo it. */
  refusals?: number;
  /** Set once so many workers have lacked the step that the run counts as blocked. */
  missing?: { step: string; error: Problem };
}

// With these limits, the record without its progress fits in the bytes that `WIRE_LIMIT` leaves free.
const MOST_LOGGED = 10;
const LOGGED_BYTES = 2048;
const LAST_ERROR_BYTES = 16_384;

/** The members of a step's `Envelope` from which its record starts. */
export interface ScheduledStep {
  request: Omit<StepRequest, 'input'>;
  scheduledAt: number;
  /** Set when an earlier activity made attempts at the same step. */
  record?: StepRecord;
}

export const firstRecord = ({ request, scheduledAt, record }: ScheduledStep): StepRecord =>
  record ?? { attempts: noAttempts(request, scheduledAt), log: [], tries: 0, task: request.task };

export const openAttempt = ({ log }: StepRecord): AttemptStart | undefined =>
  log.slice(-1).find((entry) => entry.t === 'attempt');

export function beginAttempt(record: StepRecord, start: AttemptStart): AttemptStart {
  countAttempt(record.attempts, start);
  const entry = { ...start, alone: undefined, number: record.attempts.started };
  record.retryAt = record.queued = undefined;
  record.log = [...record.log.slice(2 - 2 * MOST_LOGGED), entry];
  return entry;
}

export function endAttempt(record: StepRecord, end: AttemptEnd): void {
  const { attempts } = record;
  const { error, stack } = end;
  // The start of a lost attempt may never have reached the server, so `alone` is worked out from the losses before it.
  const begun = { at: openAttempt(record)?.at ?? end.at, alone: attempts.crashes >= CRASHES_BEFORE_ALONE };
  countAttempt(attempts, { ...end, error: brief(error, LAST_ERROR_BYTES), late: undefined }, begun);
  record.retryAt = end.retryAt;
  const text = { error: brief(error, LOGGED_BYTES), stack: stack?.slice(0, LOGGED_BYTES / 4) };
  record.log.push({ ...end, ...text, progress: undefined, late: undefined });
}

/** Counts an attempt whose worker fell silent. */
export function loseAttempt(record: StepRecord, id: string, policy: StepPolicy, at: number): void {
  const earliest = Math.max(record.retryAt ?? 0, record.log.at(-1)?.at ?? record.attempts.scheduledAt);
  if (!openAttempt(record)) beginAttempt(record, attemptStart(id, policy, Math.min(earliest, at)));
  endAttempt(record, { t: 'attempt-failed', id, at, ...lostAttempt(policy, LOSSES.workerSilent) });
}

/** Counts the tries before the server's `attempt` that did not end in good order. */
export function catchUp(record: StepRecord, id: string, policy: StepPolicy, attempt: number, at: number): StepRecord {
  noteReconciler(record.attempts, policy);
  for (; record.tries < attempt - 1; record.tries++) loseAttempt(record, id, policy, at);
  return record;
}

/**
 * The record, or if it takes over `bytes` a copy with less of its errors' text and then fewer of its attempts. Nothing
 * that decides a retry or a doubt is left out, nor the progress, so the copy may still be larger.
 */
export function fitRecord(record: StepRecord, bytes: number): StepRecord {
  const fits = (one: StepRecord) => sizeOf(withoutProgress(one)) <= bytes;
  if (fits(record)) return record;
  const log = record.log.map((entry) =>
    entry.t === 'attempt' ? entry : { ...entry, error: excerpt(entry.error), stack: undefined },
  );
  const fitted = { ...record, log };
  // Each attempt is two entries, but for one that is under way.
  while (log.length > 2 && !fits(fitted)) log.splice(0, 2);
  const { lastError } = record.attempts;
  if (lastError && !fits(fitted)) fitted.attempts = { ...record.attempts, lastError: excerpt(lastError) };
  return fitted;
}

/** Progress can fill a payload by itself. */
export const withoutProgress = (record: StepRecord): StepRecord => ({
  ...record,
  attempts: { ...record.attempts, progress: undefined },
});
