import { type ActivityOptions, patched } from '@temporalio/workflow';
import { LONGEST_DURATION } from '../../../core/duration.ts';
import type { StepRequest } from '../../../core/host.ts';
import { mapStrings, member } from '../../../core/json.ts';
import { keyOf } from '../../../core/keys.ts';
import { DEFAULT_KEY_WINDOW, mayLeaveDoubt, policyOfCall, type RetryPolicy } from '../../../core/policy.ts';
import { type Problem, standardProblem } from '../../../core/problem.ts';
import { DEFAULT_ATTEMPT_TIMEOUT, UNLIMITED_RETRY } from '../../../core/retry.ts';
import { readSecretReference } from '../../../core/secrets.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { Allowed } from '../wire/overflow.ts';
import { sizeOf, WIRE_LIMIT } from '../wire/payloads.ts';
import type { Envelope, Ours } from '../wire/protocol.ts';
import { type StepRecord, withoutProgress } from '../wire/record.ts';
import { settings } from './worker-link.ts';

/** Milliseconds for the worker to wait out an attempt's grace period and report, before the server times the activity out. */
const BACKSTOP_AFTER = 8000;
const LONGEST_ID = 200;

// Unless this is set, an undo overtakes the attempt that it is to take back.
const cancellationType = 'WAIT_CANCELLATION_COMPLETED';

export const REMOTE_WINDOW = 'unwind.remote-calls-have-a-window';

/** How to schedule a step's activity. It is remote if another team's worker runs it. */
export interface ActivityPlan {
  type: string;
  isRemote: boolean;
  /** Set if the key's window is the limit that ends a remote step's retries. */
  keyWindow?: number;
  options: ActivityOptions & { activityId: string };
}

function nativeRetry({ delay, backoff, factor = 2, max, retries }: RetryPolicy): ActivityOptions['retry'] {
  const initialInterval = Math.max(1, Math.min(delay, max ?? delay));
  return {
    initialInterval,
    backoffCoefficient: backoff === 'exponential' ? factor : 1,
    maximumInterval: Math.max(initialInterval, max ?? LONGEST_DURATION),
    maximumAttempts: retries === undefined ? undefined : retries + 1,
  };
}

/** `elapsed` is the time since the step's first activity was scheduled. */
export function planActivity(request: StepRequest, elapsed: number): ActivityPlan {
  const remote = member(settings.remotes, request.step);
  const policy = policyOfCall(remote?.policy, request);
  const left = policy.totalTimeout === undefined ? undefined : Math.max(1, policy.totalTimeout - elapsed);
  if (!remote) {
    // The worker applies the policy. The server counts lost attempts too, so it is given no limit on attempts.
    const options = {
      activityId: request.id.length > LONGEST_ID ? keyOf(request.id) : request.id,
      cancellationType,
      heartbeatTimeout: settings.workerTimeout,
      startToCloseTimeout: LONGEST_DURATION,
      scheduleToCloseTimeout: left && left + BACKSTOP_AFTER,
      retry: { initialInterval: 1000, backoffCoefficient: 1 },
    } as const;
    return { type: request.step, isRemote: false, options };
  }

  const retry = policy.retry ?? (request.patient ? UNLIMITED_RETRY : undefined);
  const attemptTimeout = Math.max(1, policy.attemptTimeout ?? left ?? DEFAULT_ATTEMPT_TIMEOUT);
  const retrying = retry?.within === undefined ? undefined : retry.within + attemptTimeout;
  const limit = Math.min(left ?? Infinity, retrying ?? Infinity, LONGEST_DURATION);
  // The server cannot tell which attempts are in doubt, so no retry starts once the provider may have forgotten the key.
  const window =
    retry && mayLeaveDoubt(policy) ? Math.max(policy.keyWindow ?? DEFAULT_KEY_WINDOW, attemptTimeout) : Infinity;
  const options = {
    activityId: keyOf(request.keySeed),
    taskQueue: remote.taskQueue,
    cancellationType,
    heartbeatTimeout: policy.heartbeatTimeout,
    startToCloseTimeout: attemptTimeout,
    scheduleToCloseTimeout: Math.min(limit, window),
    retry: retry ? nativeRetry(retry) : { maximumAttempts: 1 },
  } as const;
  return { type: remote.activity, isRemote: true, options, keyWindow: window < limit ? window : undefined };
}

const refusal = (detail: string, status = 500) =>
  standardProblem('configuration', detail, { status, retryable: false });

/** An activity's second argument, and the size of both arguments. `record` is given if another activity has made attempts. */
export function envelopeFor(
  info: RunInfo,
  { input, ...request }: StepRequest,
  scheduledAt: number,
  record?: StepRecord,
) {
  const { id, workflow, trace } = info;
  const envelope: Ours<Envelope & Allowed> = { unwind: 1, run: { id, workflow, trace }, request, scheduledAt };
  if (info.definition === undefined) envelope.wantsCopy = true;
  if (info.lifecycle) Object.assign(envelope.run, { lifecycle: info.lifecycle, definition: info.definition });
  if (record) envelope.record = { ...record, tries: 0, retryAt: undefined, told: undefined };
  if (envelope.record && sizeOf([input, envelope]) > WIRE_LIMIT) envelope.record = withoutProgress(envelope.record);
  return { envelope, bytes: sizeOf([input, envelope]) };
}

function holdsSecret({ input, secrets }: StepRequest): boolean {
  return !!secrets && mapStrings(input, (text) => (readSecretReference(secrets.tag, text) ? null : text)) !== input;
}

/** Why the step cannot be scheduled as an activity, if it cannot. */
export function checkSchedulable(request: StepRequest, isRemote: boolean, bytes: number): Problem | undefined {
  const { step, policy } = request;
  if (bytes > WIRE_LIMIT) return refusal(`the input and the policy of ${step} are over ${WIRE_LIMIT} bytes`, 413);
  if (!isRemote) return undefined;
  // Histories from before REMOTE_WINDOW refused a `keyWindow` too.
  if (policy.retry?.conditions || policy.dependency || (policy.keyWindow !== undefined && !patched(REMOTE_WINDOW)))
    return refusal(`Temporal retries ${step} itself, with no \`when\`, \`exceptWhen\` or \`dependency\``);
  return holdsSecret(request) ? refusal(`${step} is on another task queue, and cannot be given a secret`) : undefined;
}
