import { CancellationScope, scheduleActivity, type TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { digestOf } from '../../../core/answers.ts';
import { giveUp } from '../../../core/attempts.ts';
import { toRunPayload } from '../../../core/exact-data.ts';
import { toProblem } from '../../../core/failure.ts';
import type { StepFailure, StepOutcome, StepRequest } from '../../../core/host.ts';
import { withKey } from '../../../core/keys.ts';
import type { Resolution } from '../../../core/notes.ts';
import { cancellation, type Problem } from '../../../core/problem.ts';
import type { Scope } from '../../../core/scope.ts';
import type { Entry } from '../../journal/entries.ts';
import { EarlyEnd } from '../../shared/early-end.ts';
import type { Overflowed } from '../wire/overflow.ts';
import { brief, unwrap, WIRE_LIMIT } from '../wire/payloads.ts';
import type { Doubt, SuccessReport } from '../wire/protocol.ts';
import { type ActivityPlan, checkSchedulable, envelopeFor, planActivity } from './activity-plan.ts';
import { type Budget, HISTORY_IS_FULL } from './budget.ts';
import { withWholeNumbers } from './foreign-numbers.ts';
import type { HostedRun } from './hosted-run.ts';
import type { InputQueue } from './input-queue.ts';
import type { ActivityLimiter } from './limiters.ts';
import { ERROR_BYTES } from './log-buffer.ts';
import type { WorkflowMailbox } from './mailbox.ts';
import type { PendingActivityReader } from './pending-activities.ts';
import type { RecordedCalls } from './recorded-calls.ts';
import type { Recorder } from './recorder.ts';
import { type AttemptDependencies, type ScheduledActivity, StepAttempts } from './step-attempts.ts';
import type { SystemActivityRunner } from './system-activities.ts';
import { startTimer } from './timers.ts';
import { isUnsent, turnAfterCancel } from './unsent.ts';
import { settings, sinks } from './worker-link.ts';

/** The size of a command without its payloads. */
const COMMAND_BYTES = 500;

export interface StepDependencies extends AttemptDependencies {
  hosted: Pick<HostedRun, 'run' | 'isSuspended' | 'bug'>;
  shield: CancellationScope;
  queue: Pick<InputQueue, 'add' | 'until'>;
  system: Pick<SystemActivityRunner, 'runLocal' | 'isBusy'>;
  budget: Pick<Budget, 'refuses' | 'reserve' | 'addBlobBytes'>;
  recorder: Pick<Recorder, 'add' | 'log' | 'takeBuffered' | 'putBack'>;
  calls: Pick<RecordedCalls, 'restore' | 'recordRemote'>;
  mailbox: Pick<WorkflowMailbox, 'takeReset'>;
  limiter: ActivityLimiter;
  pending: PendingActivityReader;
}

/**
 * Runs a step as one activity, which makes all its attempts. A suspension or an operator's retry stops the activity, and
 * a new activity goes on from its record.
 */
export class SandboxStep {
  private readonly attempts: StepAttempts;
  private readonly earlyEnd: EarlyEnd;
  private readonly forgetScope: () => void;
  private activity: ScheduledActivity | undefined;
  private stopWaiting: (() => void) | undefined;
  private retriesNow = false;
  private isFirstActivity = true;

  constructor(
    private readonly dependencies: StepDependencies,
    private readonly request: StepRequest,
    private readonly scope: Scope,
    private readonly onOutcome: (outcome: StepOutcome) => void,
  ) {
    this.attempts = new StepAttempts(dependencies, request);
    this.earlyEnd = new EarlyEnd(request);
    this.forgetScope = scope.cancelled ? () => {} : scope.onCancel(() => this.advance());
  }

  get isBeingResolved(): boolean {
    return this.earlyEnd.isResolution;
  }

  /** Does what the step's state calls for. Call it at the start, and whenever the run is suspended or resumed. */
  advance(): void {
    const { hosted, shield } = this.dependencies;
    const { earlyEnd, attempts } = this;
    if (this.scope.cancelled) earlyEnd.cancel(cancellation('the step was stopped'));
    this.stopWaiting?.();
    this.stopWaiting = undefined;
    if (this.activity) {
      if (earlyEnd.isRequested || hosted.isSuspended || this.retriesNow) this.stop(this.activity);
      return;
    }
    const outcome = earlyEnd.outcome(attempts.summary);
    if (outcome) return this.finish(outcome);
    if (hosted.isSuspended) return;
    const wait = this.retriesNow ? 0 : (attempts.record.retryAt ?? 0) - Date.now();
    this.retriesNow = false;
    if (wait > 0) this.stopWaiting = startTimer(shield, wait, () => this.retryNow());
    else this.scheduleWhenPermitted();
  }

  retryNow(): void {
    this.retriesNow = true;
    this.advance();
  }

  /** An attempt in flight is stopped first, and counts instead if it succeeds. */
  resolve(resolution: Resolution): void {
    this.earlyEnd.resolve(resolution, this.attempts.record.attempts);
    this.advance();
  }

  addDoubt(doubt: Doubt): void {
    this.attempts.addDoubt(doubt);
  }

  private scheduleWhenPermitted(): void {
    const { hosted, queue, budget, recorder, calls, limiter } = this.dependencies;
    const { request } = this;
    const { record } = this.attempts;
    const { scheduledAt } = record.attempts;
    const plan = planActivity(request, Date.now() - scheduledAt);
    const { envelope, bytes } = envelopeFor(
      hosted.run.info,
      request,
      scheduledAt,
      this.isFirstActivity ? undefined : record,
    );
    const problem = checkSchedulable(request, plan.isRemote, bytes);
    if (problem) return this.fail('failed', problem);

    this.stopWaiting = limiter.add(request, plan, bytes + COMMAND_BYTES, (releasePermit) => {
      if (budget.refuses('activity', request.undoing)) {
        this.fail('failed', HISTORY_IS_FULL);
        return queue.add(releasePermit);
      }
      const { allowance, release } = budget.reserve('activity');
      envelope.allowance = allowance;
      if (settings.reportsInputs) sinks.scheduled(plan.options.activityId, digestOf(request.input));
      if (plan.isRemote && envelope.wantsCopy && this.isFirstActivity) calls.recordRemote(request);
      if (plan.isRemote) recorder.add(this.entry);
      else envelope.trail = recorder.takeBuffered(WIRE_LIMIT - bytes);
      const args = plan.isRemote ? [request.input] : [request.input, envelope];
      this.schedule(plan, args, envelope.trail, () => (release(), releasePermit()));
    });
  }

  private schedule(plan: ActivityPlan, args: unknown[], entries: Entry[] | undefined, release: () => void): void {
    const { hosted, shield, budget, calls, limiter } = this.dependencies;
    const scope = new CancellationScope({ cancellable: true, parent: shield });
    const activity: ScheduledActivity = { plan, scope, entries, task: workflowInfo().historyLength };
    this.activity = activity;
    this.isFirstActivity = false;
    scope
      .run(() => scheduleActivity(plan.type, args, plan.options))
      .then(
        (result) => {
          const { output, extra } = unwrap<SuccessReport & Overflowed>(result);
          if (plan.isRemote) limiter.noteRemoteResult(this.request.step, result);
          else budget.addBlobBytes(extra?.keptBytes);
          release();
          if (plan.isRemote) return this.finishRemote(result);
          calls.restore(this.request, extra?.copy);
          const { keptUntil, sentAt, secretsRead } = extra ?? {};
          this.succeed({ status: 'succeeded', output, keptUntil, sentAt, secretsRead }, 'both');
        },
        (error: TemporalFailure) =>
          this.onActivityFailure(activity, error)
            .catch((bug: unknown) => hosted.bug(bug))
            .then(release),
      );
  }

  private stop(activity: ScheduledActivity): void {
    if (activity.stopping) return;
    activity.stopping = isUnsent(activity.task) ? 'unsent' : 'sent';
    activity.turn = turnAfterCancel(activity.task, this.dependencies);
    if (activity.stopping === 'unsent' || activity.plan.isRemote) return activity.scope.cancel();
    this.dependencies.pending.read(this.attempts.describe(activity), (snapshot) => {
      activity.snapshot = snapshot;
      activity.scope.cancel();
    });
  }

  private async onActivityFailure(activity: ScheduledActivity, error: TemporalFailure): Promise<void> {
    const { recorder, mailbox } = this.dependencies;
    const { attempts } = this;
    if (activity.turn) await activity.turn();
    if (activity.stopping === 'unsent') recorder.putBack(activity.entries ?? []);
    const failure = await attempts.readFailure(activity, error);
    this.activity = undefined;
    attempts.mergeDoubt();
    if (!failure || this.earlyEnd.isResolution) return this.advance();

    const reset = mailbox.takeReset(this.request.id);
    if (!reset) return this.fail(failure.status, failure.error, failure.isLogged);
    const { refused, unknownSince, sentAt, turnedAwayAt } = attempts.record.attempts;
    this.request.turnedAwayAt = turnedAwayAt;
    if (!reset.result && (reset.newKey || (refused && (unknownSince ?? sentAt) === undefined))) this.renewKey();
    attempts.reset();
    if (reset.result) this.resolve({ status: 'succeeded', output: reset.result.output });
    else this.advance();
  }

  private renewKey(): void {
    this.attempts.forgetDoubts();
    const { input, keySeed } = this.request;
    Object.assign(this.request, {
      input: withKey(input, keySeed, `${keySeed}+`),
      keySeed: `${keySeed}+`,
      turnedAwayAt: undefined,
      unknownSince: undefined,
    });
  }

  /** Another team's worker knows nothing of the limits on an output, so they are checked here. */
  private finishRemote(result: unknown): void {
    const { host } = this.dependencies.hosted.run;
    let output;
    try {
      output = toRunPayload(host, withWholeNumbers(result), `the output of ${this.request.step}`);
    } catch (error) {
      this.attempts.markUnknown();
      return this.fail('failed', toProblem(error));
    }
    this.succeed({ status: 'succeeded', output }, 'history');
  }

  private succeed(success: Exclude<StepOutcome, StepFailure>, alreadyIn: 'history' | 'both'): void {
    const { earlyEnd } = this;
    const hasOvertaken = earlyEnd.isResolution && this.dependencies.hosted.run.changed('resolve-race');
    this.finish(hasOvertaken ? earlyEnd.afterSuccess(success) : success, alreadyIn);
  }

  private fail(status: StepFailure['status'], error: Problem, isLogged = false): void {
    this.finish(giveUp(this.attempts.summary, status, error), isLogged ? 'log' : undefined);
  }

  private get entry(): Extract<Entry, { t: 'step' }> {
    const { id, task, step, keySeed, undoing } = this.request;
    return { t: 'step', id, task, step, keySeed, undo: undoing, input: null };
  }

  /** `alreadyIn` says whether Temporal's history, the worker's log or both have the outcome already. */
  private finish(outcome: StepOutcome, alreadyIn?: 'history' | 'log' | 'both'): void {
    const { recorder } = this.dependencies;
    this.forgetScope();
    if (alreadyIn !== 'both') {
      const shown: StepOutcome =
        outcome.status === 'succeeded'
          ? { status: 'succeeded', output: null }
          : { status: outcome.status, error: brief(outcome.error, ERROR_BYTES), unknownSince: outcome.unknownSince };
      const entry: Entry = { t: 'outcome', id: this.request.id, at: Date.now(), outcome: shown };
      if (alreadyIn !== 'history') recorder.add(entry);
      if (alreadyIn !== 'log') recorder.log(this.entry, entry);
    }
    this.onOutcome(outcome);
  }
}
