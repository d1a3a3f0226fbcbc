import { formatDuration } from './duration.ts';
import type { KeyUse, StepFailure, StepRequest, StepSuccess } from './host.ts';
import type { Json } from './json.ts';
import { earliest, keyExpiry, windowStartOf } from './key-window.ts';
import {
  DEFAULT_KEY_WINDOW,
  FOR_EVER,
  ignoresDoubt,
  mayLeaveDoubt,
  type Reconciler,
  type StepPolicy,
} from './policy.ts';
import { type Problem, standardProblem } from './problem.ts';
import { outOfTime } from './retry.ts';
import { withSecretNames } from './secrets.ts';

/** How an unsuccessful attempt ended. Only `failed` counts against the retry policy. */
export interface AttemptFailure {
  how: 'failed' | 'stopped' | 'crashed';
  error: Problem;
  /** The attempt may have had its effect. */
  unknown?: boolean;
  /** The process died inside a workflow's code, or lost the database, so the crash does not count against the step. */
  bystander?: boolean;
  /** The attempt had no effect, and the provider would repeat the refusal to the same key. */
  refused?: boolean;
  /** The attempt sent its key, had no effect, and is worth repeating. The provider may have started the key's window. */
  turnedAway?: boolean;
  /** The idempotency window that applied, which the step's definition may have set. */
  keyWindow?: number;
  /** The step's total timeout ended the attempt, so there is no retry. */
  outOfTime?: boolean;
  /** The attempt had been told to stop, although it ended in a timeout. */
  wasStopped?: boolean;
  abandoned?: boolean;
  late?: { output: Json };
  /** The progress that the attempt last reported by heartbeat. */
  progress?: Json;
  /** The names that the attempt passed to `step.secret`. */
  secretsRead?: string[];
}

/** What a step's attempts so far add up to. */
export interface Attempts {
  scheduledAt: number;
  started: number;
  failures: number;
  /** Consecutive crashes, and how many of them happened while no other step was running. */
  crashes: number;
  crashesAlone: number;
  firstStartedAt?: number;
  lastError?: Problem;
  unknownSince?: number;
  /** When the key was first sent, if that was before this call of the step. */
  sentAt?: number;
  /** When the provider first turned the key away, in this call of the step or an earlier one. */
  turnedAwayAt?: number;
  keyWindow?: number;
  refused?: boolean;
  abandoned?: boolean;
  late?: { output: Json };
  interrupted?: boolean;
  progress?: Json;
  secretsRead?: string[];
  /** From the policy that the last attempt was made under. The workflow cannot read the step's definition. */
  reconciler?: Reconciler;
}

/**
 * After `CRASHES_BEFORE_ALONE` consecutive crashes a step runs in isolation. After `CRASHES_ALONE_BEFORE_STUCK` more,
 * it is taken to be their cause.
 */
export const CRASHES_BEFORE_ALONE = 2;
const CRASHES_ALONE_BEFORE_STUCK = 3;

export function noAttempts(
  { unknownSince, sentAt, turnedAwayAt, spent }: KeyUse & Pick<StepRequest, 'spent'>,
  scheduledAt: number,
): Attempts {
  const attempts = {
    scheduledAt,
    started: 0,
    failures: 0,
    crashes: 0,
    crashesAlone: 0,
    unknownSince,
    sentAt,
    turnedAwayAt,
  };
  return spent ? { ...attempts, ...spent } : attempts;
}

/** Has the step's outcome name its reconciler, if it ends in doubt. */
export function noteReconciler(attempts: Attempts, policy: StepPolicy): void {
  const reconciler = policy.reconciler && mayLeaveDoubt(policy) ? policy.reconciler : undefined;
  if (reconciler !== attempts.reconciler) attempts.reconciler = reconciler;
}

export function addFailure(
  attempts: Attempts,
  failure: AttemptFailure,
  attempt: { at: number; alone?: boolean },
): void {
  const crashed = failure.how === 'crashed';
  if (!failure.bystander) {
    attempts.crashes = crashed ? attempts.crashes + 1 : 0;
    attempts.crashesAlone = crashed ? attempts.crashesAlone + Number(attempt.alone ?? false) : 0;
  }
  if (failure.how === 'failed') attempts.failures++;
  if (failure.how === 'failed' || !attempts.lastError) attempts.lastError = failure.error;
  if (failure.turnedAway) attempts.turnedAwayAt ??= attempt.at;
  if (failure.unknown) attempts.unknownSince ??= attempt.at;
  if (failure.keyWindow !== undefined) attempts.keyWindow = failure.keyWindow;
  if (failure.how === 'failed') attempts.refused = failure.refused;
  attempts.abandoned ||= failure.abandoned;
  attempts.interrupted = ((failure.how === 'stopped' || failure.wasStopped) && failure.unknown) || undefined;
  attempts.late = failure.late ?? attempts.late;
  if (failure.progress !== undefined) attempts.progress = failure.progress;
  if (failure.secretsRead) attempts.secretsRead = withSecretNames(attempts.secretsRead, failure.secretsRead);
}

export interface AttemptSuccess {
  output: Json;
  /**
   * The step read its idempotency key, or its call relies on the key. Expiry does not matter to a step that ignores its
   * key.
   */
  reliesOnKey?: boolean;
  secretsRead?: string[];
}

export function succeeded(
  policy: StepPolicy,
  attempts: Attempts,
  { output, reliesOnKey, secretsRead }: AttemptSuccess,
): StepSuccess {
  const { readOnly, keyWindow = reliesOnKey ? DEFAULT_KEY_WINDOW : undefined } = policy;
  const success: StepSuccess = { status: 'succeeded', output };
  if (secretsRead ?? attempts.secretsRead) success.secretsRead = withSecretNames(attempts.secretsRead, secretsRead);
  if (readOnly || keyWindow === undefined) return success;
  const sentAt = earliest(attempts.sentAt ?? attempts.unknownSince ?? attempts.scheduledAt, attempts.turnedAwayAt);
  // On Node 20, `{ ...success, sentAt }` makes a new hidden class on each call, which slows every reader of the result.
  success.keptUntil = Math.min(sentAt + keyWindow, FOR_EVER);
  success.sentAt = sentAt;
  return success;
}

/**
 * The outcome of a step that has no successful attempt. If any attempt may have had its effect, the outcome is unknown,
 * whatever later attempts did.
 */
export function giveUp(attempts: Attempts, status: StepFailure['status'], error: Problem): StepFailure {
  const unknownSince = windowStartOf(attempts);
  const { turnedAwayAt, abandoned, late, interrupted, keyWindow, secretsRead, reconciler } = attempts;
  const refused = unknownSince === undefined ? attempts.refused : undefined;
  const failure: StepFailure = {
    status,
    error,
    unknownSince,
    turnedAwayAt,
    abandoned,
    late,
    secretsRead,
    interrupted,
    refused,
    keyWindow,
  };
  if (!reconciler || !isInDoubt(failure)) return failure;
  const { scheduledAt, firstStartedAt, failures, crashesAlone } = attempts;
  const isPastWindow = status === 'stuck' && crashesAlone < CRASHES_ALONE_BEFORE_STUCK;
  return { ...failure, reconciler, spent: isPastWindow ? { scheduledAt, firstStartedAt, failures } : undefined };
}

export const isInDoubt = ({ status, unknownSince }: StepFailure): boolean =>
  status === 'stuck' || unknownSince !== undefined;

export const MAY_HAVE_HAPPENED = 'an attempt may have had its effect';

export const keyForgotten = (why: string, window: number, cause: Problem | undefined): Problem =>
  standardProblem(
    'runtime',
    `${why}, and the provider forgets a key after ${formatDuration(window)}`,
    cause && { cause },
  );

/** The step's outcome, if there is a reason not to start another attempt now. */
export function beforeAttempt(policy: StepPolicy, attempts: Attempts, now: number): StepFailure | undefined {
  const { totalTimeout = Infinity, keyWindow = DEFAULT_KEY_WINDOW } = policy;
  const { lastError, sentAt, crashes } = attempts;
  if (attempts.crashesAlone >= CRASHES_ALONE_BEFORE_STUCK) {
    const detail = `the process died during each of this step's last ${crashes} attempts, even when it ran alone`;
    const error = standardProblem('runtime', detail, lastError && { cause: lastError });
    return giveUp(attempts, ignoresDoubt(policy) ? 'failed' : 'stuck', error);
  }
  if (now - attempts.scheduledAt >= totalTimeout) return giveUp(attempts, 'failed', outOfTime(totalTimeout, lastError));
  const isForgotten = (since = Infinity) => now >= keyExpiry(policy, since);
  const why = isForgotten(windowStartOf(attempts))
    ? MAY_HAVE_HAPPENED
    : isForgotten(sentAt) && `this key was first used at ${new Date(sentAt!).toISOString()}`;
  return why ? giveUp({ ...attempts, keyWindow }, 'stuck', keyForgotten(why, keyWindow, lastError)) : undefined;
}
