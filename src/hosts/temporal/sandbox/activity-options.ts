import type { ActivityOptions } from '@temporalio/workflow';
import { LONGEST_DURATION } from '../../../core/duration.ts';
import type { StepRequest } from '../../../core/host.ts';
import { member } from '../../../core/json.ts';
import { keyOf } from '../../../core/keys.ts';
import { DEFAULT_KEY_WINDOW, type RetryPolicy } from '../../../core/policy.ts';
import { DEFAULT_ATTEMPT_TIMEOUT, UNLIMITED_RETRY } from '../../../core/retry.ts';
import { settings } from './settings.ts';

/** For the worker to wait out an attempt's grace period and report, before the server steps in. */
const BACKSTOP_AFTER = 8000;
const LONGEST_ID = 200;

// Unless this is set, an undo overtakes the attempt that it is to take back.
const cancellationType = 'WAIT_CANCELLATION_COMPLETED';

export const REMOTE_WINDOW = 'unwind.remote-calls-have-a-window';

export interface Route {
  type: string;
  isRemote: boolean;
  /** Set if it is the key's window that ends a remote step's retries. */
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

/** The activity that makes a step's attempts, when `elapsed` of its time has passed. */
export function routeOf(request: StepRequest, elapsed: number): Route {
  const remote = member(settings.remotes, request.step);
  const policy = { ...remote?.policy, ...request.policy };
  const left = policy.totalTimeout === undefined ? undefined : Math.max(1, policy.totalTimeout - elapsed);
  if (!remote) {
    // The worker applies the policy. The server counts lost attempts too, so it gets no limit, and only watches the worker.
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
    retry && !policy.readOnly ? Math.max(policy.keyWindow ?? DEFAULT_KEY_WINDOW, attemptTimeout) : Infinity;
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
