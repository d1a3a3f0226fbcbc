import type { ProtoFailure } from '@temporalio/common';
import { ActivityFailure, patched, type TemporalFailure } from '@temporalio/workflow';
import { keyForgotten, MAY_HAVE_HAPPENED } from '../../../core/attempts.ts';
import type { StepFailure } from '../../../core/host.ts';
import { outOfTime } from '../../../core/retry.ts';
import { moreOf, problemOf, withoutFrame } from '../wire/failures.ts';
import type { Overflowed } from '../wire/overflow.ts';
import { valuesOf } from '../wire/payloads.ts';
import type { FailureReport } from '../wire/protocol.ts';
import { loseAttempt, type StepRecord } from '../wire/record.ts';
import { REMOTE_WINDOW } from './activity-options.ts';
import type { Activity, Step } from './step.ts';

/** A step has failed for good. */
type End = Pick<StepFailure, 'status' | 'error'> & { isLogged?: boolean };

/** Another team's worker says nothing of its effects, so only a first attempt's refusal is known to have had none. */
async function readRemote(
  step: Step,
  activity: Activity,
  failure: ProtoFailure,
  isOutOfTime: boolean,
): Promise<End | undefined> {
  const { attempts, readOnly } = await step.execution.errands.run('inquire', step.inQuestion(activity));
  const error = problemOf(failure);
  const wasRefused = attempts === 1 && failure.applicationFailureInfo && (error.retryable === false || error.benign);
  const neverBegan = attempts === 0 && failure.timeoutFailureInfo && !failure.cause;
  if (!readOnly && !wasRefused && !neverBegan)
    step.addDoubt({ unknownSince: step.record.attempts.scheduledAt, abandoned: !!failure.timeoutFailureInfo });
  const { keyWindow } = activity.route;
  if (isOutOfTime && keyWindow !== undefined && !activity.stopping && patched(REMOTE_WINDOW))
    return neverBegan ? undefined : { status: 'stuck', error: keyForgotten(MAY_HAVE_HAPPENED, keyWindow, error) };
  // The server retries nothing that was asked to stop.
  const isOver = !failure.canceledFailureInfo && (!activity.stopping || error.retryable === false);
  return isOver ? { status: 'failed', error } : undefined;
}

/** The server closed the activity, and not a worker. */
async function readSilence(step: Step, activity: Activity, failure: ProtoFailure): Promise<void> {
  const { sighting } = activity;
  const { id, policy } = step.request;
  if (failure.canceledFailureInfo) {
    // It was between attempts by then. One that had ended in good order has sent its doubt, but it may have been lost.
    if (sighting?.inFlight) step.addDoubt({ unknownSince: step.record.attempts.scheduledAt, abandoned: true });
    return;
  }
  const [beaten] = valuesOf(failure.timeoutFailureInfo?.lastHeartbeatDetails) as [StepRecord?];
  step.record = beaten ?? step.record;
  const { attempts, readOnly, copy } = await step.execution.errands.run('inquire', step.inQuestion(activity));
  step.execution.calls.restore(step.request, copy);
  const wasLost = attempts > 0 || (failure.cause && !moreOf(failure.cause));
  if (wasLost) loseAttempt(step.record, id, { ...policy, readOnly }, Date.now());
}

/** Brings the step's record up to date after its activity has closed without success. */
export async function readCloseResult(
  step: Step,
  activity: Activity,
  thrown: TemporalFailure,
): Promise<End | undefined> {
  // The SDK itself refused to schedule it.
  if (!thrown.failure && !activity.stopping) throw thrown;
  if (activity.stopping === 'unsent' || !thrown.failure) return undefined;
  const failure = withoutFrame(thrown.failure);
  if (activity.route.isRemote)
    return readRemote(step, activity, failure, thrown instanceof ActivityFailure && thrown.retryState === 'TIMEOUT');

  const report = moreOf<FailureReport & Overflowed & { goesOn?: boolean }>(failure);
  step.execution.calls.restore(step.request, report?.copy ?? activity.sighting?.copy);
  step.execution.budget.addKept(report?.keptBytes);
  step.record = report?.record ?? activity.sighting?.record ?? step.record;
  if (report) step.addDoubt({ late: report.late });
  else await readSilence(step, activity, failure);
  if (report?.status) return { status: report.status, error: problemOf(failure), isLogged: true };
  if (activity.stopping || report?.goesOn) return undefined;

  const { totalTimeout } = step.request.policy;
  const cause = report ? problemOf(failure) : step.record.attempts.lastError;
  const isOutOfTime = totalTimeout !== undefined && (report ?? failure.timeoutFailureInfo);
  return { status: 'failed', error: isOutOfTime ? outOfTime(totalTimeout, cause) : problemOf(failure) };
}
