import type { ProtoFailure } from '@temporalio/common';
import { ActivityFailure, type CancellationScope, patched, type TemporalFailure } from '@temporalio/workflow';
import { type Attempts, keyForgotten, MAY_HAVE_HAPPENED, noteReconciler } from '../../../core/attempts.ts';
import type { StepFailure, StepRequest } from '../../../core/host.ts';
import { isObject } from '../../../core/json.ts';
import { outOfTime } from '../../../core/retry.ts';
import type { Entry } from '../../journal/entries.ts';
import type { ActivitySnapshot, StepActivity } from '../wire/system-activities.ts';
import { moreOf, problemOf, withoutFrame } from '../wire/failures.ts';
import type { Overflowed } from '../wire/overflow.ts';
import { valuesOf } from '../wire/payloads.ts';
import type { Doubt, FailureReport } from '../wire/protocol.ts';
import { firstRecord, loseAttempt, type StepRecord } from '../wire/record.ts';
import { type ActivityPlan, REMOTE_WINDOW } from './activity-plan.ts';
import type { Budget } from './budget.ts';
import type { HostedRun } from './hosted-run.ts';
import type { RecordedCalls } from './recorded-calls.ts';
import type { SystemActivityRunner } from './system-activities.ts';
import type { Turn } from './unsent.ts';

export interface ScheduledActivity {
  plan: ActivityPlan;
  scope: CancellationScope;
  /** The workflow task that scheduled the activity. Until that task ends, the server knows nothing of the activity. */
  task: number;
  /** The buffered entries that the activity's envelope carries. */
  entries?: Entry[];
  /** Set once the activity is being stopped. It is `unsent` if that began in the task that scheduled it. */
  stopping?: 'unsent' | 'sent';
  turn?: Turn;
  snapshot?: ActivitySnapshot | null;
}

export interface AttemptDependencies {
  hosted: Pick<HostedRun, 'run'>;
  system: Pick<SystemActivityRunner, 'runLocal'>;
  calls: Pick<RecordedCalls, 'restore'>;
  budget: Pick<Budget, 'addBlobBytes'>;
}

/** A step has failed for good. `isLogged` if the worker has logged that already. */
type FinalFailure = Pick<StepFailure, 'status' | 'error'> & { isLogged?: boolean };

/** What the workflow knows of one step's attempts, from its activities' failures and from `Doubt` signals. */
export class StepAttempts {
  private current: StepRecord;
  /** Kept apart from the record, which each activity's own record replaces. */
  private doubt: Omit<Doubt, 'id'> = {};

  constructor(
    private readonly dependencies: AttemptDependencies,
    private readonly request: StepRequest,
  ) {
    this.current = firstRecord({ request, scheduledAt: Date.now() });
  }

  get record(): Readonly<StepRecord> {
    return this.current;
  }

  /** The attempts, with the output of an abandoned attempt that succeeded late. */
  get summary(): Attempts {
    return { ...this.current.attempts, late: this.doubt.late };
  }

  /** Describes the step to a system activity. */
  describe({ plan }: ScheduledActivity): StepActivity {
    const { input, ...request } = this.request;
    const method = isObject(input) && typeof input.method === 'string' ? input.method.slice(0, 10) : undefined;
    const { record } = this;
    const { scheduledAt } = record.attempts;
    const wantsCopy = this.dependencies.hosted.run.info.definition === undefined && !plan.isRemote;
    return { activityId: plan.options.activityId, request, method, scheduledAt, record, wantsCopy };
  }

  addDoubt({ unknownSince, abandoned, late }: Omit<Doubt, 'id'>): void {
    const { doubt } = this;
    if (unknownSince !== undefined) doubt.unknownSince = Math.min(unknownSince, doubt.unknownSince ?? Infinity);
    doubt.abandoned ||= abandoned;
    doubt.late = late ?? doubt.late;
  }

  /** Makes the record and the doubts agree. Call it after `readFailure`. */
  mergeDoubt(): void {
    const { attempts } = this.current;
    this.addDoubt(attempts);
    Object.assign(attempts, { unknownSince: this.doubt.unknownSince, abandoned: this.doubt.abandoned });
  }

  /** The step has had its effect, but its output cannot be used. */
  markUnknown(): void {
    this.current.attempts.unknownSince ??= this.current.attempts.scheduledAt;
  }

  /** For a step that gets a new key, which an operator can ask for only after settling its doubts. */
  forgetDoubts(): void {
    this.doubt = {};
  }

  /** Counts attempts from zero again, and keeps the doubts. */
  reset(): void {
    this.current = firstRecord({ request: { ...this.request, ...this.doubt }, scheduledAt: Date.now() });
  }

  /** Updates the record after an activity has closed without success. Resolves with nothing if the step goes on. */
  async readFailure(activity: ScheduledActivity, thrown: TemporalFailure): Promise<FinalFailure | undefined> {
    // The SDK itself refused to schedule the activity.
    if (!thrown.failure && !activity.stopping) throw thrown;
    if (activity.stopping === 'unsent' || !thrown.failure) return undefined;
    const failure = withoutFrame(thrown.failure);
    if (activity.plan.isRemote)
      return this.readRemote(activity, failure, thrown instanceof ActivityFailure && thrown.retryState === 'TIMEOUT');

    const { calls, budget } = this.dependencies;
    const report = moreOf<FailureReport & Overflowed & { goesOn?: boolean }>(failure);
    calls.restore(this.request, report?.copy ?? activity.snapshot?.copy);
    budget.addBlobBytes(report?.keptBytes);
    this.current = report?.record ?? activity.snapshot?.record ?? this.current;
    if (report) this.addDoubt({ late: report.late });
    else await this.readServerFailure(activity, failure);
    if (report?.status) return { status: report.status, error: problemOf(failure), isLogged: true };
    if (activity.stopping || report?.goesOn) return undefined;

    const { totalTimeout } = this.request.policy;
    const cause = report ? problemOf(failure) : this.current.attempts.lastError;
    const isOutOfTime = totalTimeout !== undefined && (report ?? failure.timeoutFailureInfo);
    return { status: 'failed', error: isOutOfTime ? outOfTime(totalTimeout, cause) : problemOf(failure) };
  }

  /** Another team's worker says nothing of its effects, so only a first attempt's refusal is known to have had none. */
  private async readRemote(
    activity: ScheduledActivity,
    failure: ProtoFailure,
    isOutOfTime: boolean,
  ): Promise<FinalFailure | undefined> {
    const { attempts, readOnly, reconciler } = await this.dependencies.system.runLocal(
      'inquire',
      this.describe(activity),
    );
    noteReconciler(this.current.attempts, { readOnly, reconciler });
    const error = problemOf(failure);
    const wasRefused = attempts === 1 && failure.applicationFailureInfo && (error.retryable === false || error.benign);
    const neverBegan = attempts === 0 && failure.timeoutFailureInfo && !failure.cause;
    if (!readOnly && !wasRefused && !neverBegan)
      this.addDoubt({ unknownSince: this.current.attempts.scheduledAt, abandoned: !!failure.timeoutFailureInfo });
    const { keyWindow } = activity.plan;
    if (isOutOfTime && keyWindow !== undefined && !activity.stopping && patched(REMOTE_WINDOW))
      return neverBegan ? undefined : { status: 'stuck', error: keyForgotten(MAY_HAVE_HAPPENED, keyWindow, error) };
    // The server does not retry an activity that was asked to stop, so a retryable error is not final then.
    const isFinal = !failure.canceledFailureInfo && (!activity.stopping || error.retryable === false);
    return isFinal ? { status: 'failed', error } : undefined;
  }

  /** The server closed the activity, by a cancel or a timeout, so there is no report from a worker. */
  private async readServerFailure(activity: ScheduledActivity, failure: ProtoFailure): Promise<void> {
    const { system, calls } = this.dependencies;
    const { id, policy } = this.request;
    if (failure.canceledFailureInfo) {
      // The activity was between attempts when it was cancelled. The attempt that the snapshot shows may have been lost,
      // and would then have sent no `Doubt` signal.
      if (activity.snapshot?.inFlight)
        this.addDoubt({ unknownSince: this.current.attempts.scheduledAt, abandoned: true });
      return;
    }
    const [lastHeartbeat] = valuesOf(failure.timeoutFailureInfo?.lastHeartbeatDetails) as [StepRecord?];
    this.current = lastHeartbeat ?? this.current;
    const { attempts, readOnly, reconciler, copy } = await system.runLocal('inquire', this.describe(activity));
    noteReconciler(this.current.attempts, { readOnly, reconciler });
    calls.restore(this.request, copy);
    const wasLost = attempts > 0 || (failure.cause && !moreOf(failure.cause));
    if (wasLost) loseAttempt(this.current, id, { ...policy, readOnly }, Date.now());
  }
}
