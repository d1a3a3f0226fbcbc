import { CancellationScope, scheduleActivity, type TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { digestOf } from '../../../core/answers.ts';
import { giveUp } from '../../../core/attempts.ts';
import { toRunPayload } from '../../../core/exact-data.ts';
import { toProblem } from '../../../core/failure.ts';
import type { StepFailure, StepOutcome, StepRequest } from '../../../core/host.ts';
import { isObject } from '../../../core/json.ts';
import { withKey } from '../../../core/keys.ts';
import type { Resolution } from '../../../core/notes.ts';
import { cancellation, type Problem } from '../../../core/problem.ts';
import type { Scope } from '../../../core/scope.ts';
import type { Entry } from '../../journal/entries.ts';
import { EarlyEnd } from '../../shared/early-end.ts';
import type { ActivitySnapshot, StepActivity } from '../wire/system-activities.ts';
import type { Overflowed } from '../wire/overflow.ts';
import { brief, unwrap, WIRE_LIMIT } from '../wire/payloads.ts';
import type { Doubt, SuccessReport } from '../wire/protocol.ts';
import { firstRecord, type StepRecord } from '../wire/record.ts';
import { envelopeFor, obstacleTo } from './activity-arguments.ts';
import { type Route, routeOf } from './activity-options.ts';
import { readCloseResult } from './activity-result.ts';
import { HISTORY_IS_FULL } from './budget.ts';
import type { Execution } from './execution.ts';
import { withWholeNumbers } from './foreign-numbers.ts';
import { settings } from './settings.ts';
import { sinks } from './sinks.ts';
import { startTimer } from './timers.ts';
import { ERROR_BYTES } from './trail.ts';

/** What a command takes beside its payloads. */
const COMMAND_BYTES = 500;

export interface Activity {
  route: Route;
  scope: CancellationScope;
  /** The workflow task that scheduled it. Until that ends, the server knows nothing of it. */
  task: number;
  trail?: Entry[];
  stopping?: 'unsent' | 'sent';
  sighting?: ActivitySnapshot | null;
}

/** A step, as one activity. To suspend or hurry the step, that is stopped, and another carries on from its record. */
export class Step {
  record: StepRecord;
  private readonly doubt: Omit<Doubt, 'id'> = {};
  private readonly forgetScope: () => void;
  private activity: Activity | undefined;
  private stopWaiting: (() => void) | undefined;
  private readonly earlyEnd: EarlyEnd;
  private isHurried = false;
  private isFirst = true;

  constructor(
    readonly execution: Execution,
    readonly request: StepRequest,
    private readonly scope: Scope,
    private readonly deliver: (outcome: StepOutcome) => void,
  ) {
    this.record = firstRecord({ request, scheduledAt: Date.now() });
    this.earlyEnd = new EarlyEnd(request);
    execution.steps.set(request.id, this);
    this.forgetScope = scope.cancelled ? () => {} : scope.onCancel(() => this.advance());
  }

  get isBeingResolved(): boolean {
    return this.earlyEnd.isResolution;
  }

  advance(): void {
    const { execution, earlyEnd, record } = this;
    if (this.scope.cancelled) earlyEnd.cancel(cancellation('the step was stopped'));
    this.stopWaiting?.();
    this.stopWaiting = undefined;
    if (this.activity) {
      if (earlyEnd.isRequested || execution.suspended || this.isHurried) this.stop(this.activity);
      return;
    }
    const outcome = earlyEnd.outcome({ ...record.attempts, late: this.doubt.late });
    if (outcome) return this.finish(outcome);
    if (execution.suspended) return;
    const wait = this.isHurried ? 0 : (record.retryAt ?? 0) - Date.now();
    this.isHurried = false;
    if (wait > 0) this.stopWaiting = startTimer(execution.shield, wait, () => this.retryNow());
    else this.queue();
  }

  retryNow(): void {
    this.isHurried = true;
    this.advance();
  }

  /** An attempt in flight is stopped first, and counts instead if it succeeds. */
  resolve(resolution: Resolution): void {
    this.earlyEnd.resolve(resolution, this.record.attempts);
    this.advance();
  }

  addDoubt({ unknownSince, abandoned, late }: Omit<Doubt, 'id'>): void {
    const { doubt } = this;
    if (unknownSince !== undefined) doubt.unknownSince = Math.min(unknownSince, doubt.unknownSince ?? Infinity);
    doubt.abandoned ||= abandoned;
    doubt.late = late ?? doubt.late;
  }

  inQuestion({ route }: Activity): StepActivity {
    const { input, ...request } = this.request;
    const method = isObject(input) && typeof input.method === 'string' ? input.method.slice(0, 10) : undefined;
    const { record } = this;
    const { scheduledAt } = record.attempts;
    const wantsCopy = this.execution.run.info.definition === undefined && !route.isRemote;
    return { activityId: route.options.activityId, request, method, scheduledAt, record, wantsCopy };
  }

  private queue(): void {
    const { execution, request, record } = this;
    const { journal, turns, budget } = execution;
    const { scheduledAt } = record.attempts;
    const route = routeOf(request, Date.now() - scheduledAt);
    const { envelope, bytes } = envelopeFor(
      execution.run.info,
      request,
      scheduledAt,
      this.isFirst ? undefined : record,
    );
    const obstacle = obstacleTo(request, route.isRemote, bytes);
    if (obstacle) return this.fail('failed', obstacle);

    const admit = (leave: () => void) => {
      if (budget.refuses('activity', request.undoing)) return (this.fail('failed', HISTORY_IS_FULL), turns.add(leave));
      const { allowance, release } = budget.reserve('activity');
      envelope.allowance = allowance;
      if (settings.reportsInputs) sinks.scheduled(route.options.activityId, digestOf(request.input));
      if (route.isRemote && envelope.wantsCopy && this.isFirst) execution.calls.recordRemote(request);
      if (route.isRemote) journal.add(this.entry);
      else if (bytes + journal.trail.mostBytes <= WIRE_LIMIT) envelope.trail = journal.trail.take();
      this.schedule(
        route,
        route.isRemote ? [request.input] : [request.input, envelope],
        envelope.trail,
        () => (release(), leave()),
      );
    };
    this.stopWaiting = this.waitForRoom(route, bytes + COMMAND_BYTES, admit);
  }

  /** Returns the way to stop waiting, which does nothing once the step has been admitted. */
  private waitForRoom(route: Route, bytes: number, admit: (leave: () => void) => void): () => void {
    const { activities, budget, remotes } = this.execution;
    const discount = this.request.undoing ? budget.expectUndo(bytes) : undefined;
    let isAdmitted = false;
    let leaveLine: (() => void) | undefined;
    const joinLine = () => {
      leaveLine = activities.enter({
        id: route.options.activityId,
        bytes,
        admit(leave) {
          isAdmitted = true;
          discount?.();
          admit(() => (leave(), leaveWindow?.()));
        },
      });
    };
    const leaveWindow = route.isRemote ? remotes.enter(this.request.step, joinLine) : void joinLine();
    return () => {
      if (isAdmitted) return;
      discount?.();
      leaveLine?.();
      leaveWindow?.();
    };
  }

  private schedule(route: Route, args: unknown[], trail: Entry[] | undefined, leave: () => void): void {
    const scope = new CancellationScope({ cancellable: true, parent: this.execution.shield });
    const activity: Activity = { route, scope, trail, task: workflowInfo().historyLength };
    this.activity = activity;
    this.isFirst = false;
    scope
      .run(() => scheduleActivity(route.type, args, route.options))
      .then(
        (result) => {
          const { output, extra } = unwrap<SuccessReport & Overflowed>(result);
          if (route.isRemote) this.execution.remotes.answered(this.request.step, result);
          else this.execution.budget.addKept(extra?.keptBytes);
          leave();
          if (route.isRemote) return this.finishRemote(result);
          this.execution.calls.restore(this.request, extra?.copy);
          const { keptUntil, sentAt, secretsRead } = extra ?? {};
          this.succeed({ status: 'succeeded', output, keptUntil, sentAt, secretsRead }, 'all');
        },
        (error: TemporalFailure) =>
          this.closed(activity, error)
            .catch((bug: unknown) => this.execution.bug(bug))
            .then(leave),
      );
  }

  private stop(activity: Activity): void {
    if (activity.stopping) return;
    activity.stopping = activity.task === workflowInfo().historyLength ? 'unsent' : 'sent';
    if (activity.stopping === 'unsent' || activity.route.isRemote) return activity.scope.cancel();
    this.execution.lookout.look(this.inQuestion(activity), (sighting) => {
      activity.sighting = sighting;
      activity.scope.cancel();
    });
  }

  private async closed(activity: Activity, error: TemporalFailure): Promise<void> {
    if (activity.stopping === 'unsent')
      for (const entry of activity.trail ?? []) this.execution.journal.trail.add(entry);
    const end = await readCloseResult(this, activity, error);
    this.activity = undefined;
    this.addDoubt(this.record.attempts);
    Object.assign(this.record.attempts, { unknownSince: this.doubt.unknownSince, abandoned: this.doubt.abandoned });
    if (!end || this.earlyEnd.isResolution) return this.advance();

    const again = this.execution.mailbox.agains.get(this.request.id);
    if (!again) return this.fail(end.status, end.error, end.isLogged);
    this.execution.mailbox.agains.delete(again.id);
    const { refused, unknownSince, sentAt } = this.record.attempts;
    if (!again.result && (again.newKey || (refused && (unknownSince ?? sentAt) === undefined))) this.renewKey();
    this.record = firstRecord({ request: { ...this.request, ...this.doubt }, scheduledAt: Date.now() });
    if (again.result) this.resolve({ status: 'succeeded', output: again.result.output });
    else this.advance();
  }

  private renewKey(): void {
    const { input, keySeed } = this.request;
    Object.assign(this.request, { input: withKey(input, keySeed, `${keySeed}+`), keySeed: `${keySeed}+` });
  }

  /** Another team's worker knows nothing of the limits on an output. */
  private finishRemote(result: unknown): void {
    let output;
    try {
      output = toRunPayload(this.execution, withWholeNumbers(result), `the output of ${this.request.step}`);
    } catch (error) {
      this.record.attempts.unknownSince ??= this.record.attempts.scheduledAt;
      return this.fail('failed', toProblem(error));
    }
    this.succeed({ status: 'succeeded', output }, 'history');
  }

  private succeed(success: Exclude<StepOutcome, StepFailure>, toldBy: 'history' | 'all'): void {
    const { earlyEnd, execution } = this;
    const hasOvertaken = earlyEnd.isResolution && execution.run.changed('resolve-race');
    this.finish(hasOvertaken ? earlyEnd.afterSuccess(success) : success, toldBy);
  }

  private fail(status: StepFailure['status'], error: Problem, isLogged = false): void {
    const outcome = giveUp({ ...this.record.attempts, late: this.doubt.late }, status, error);
    this.finish(outcome, isLogged ? 'log' : undefined);
  }

  private get entry(): Extract<Entry, { t: 'step' }> {
    const { id, task, step, keySeed, undoing } = this.request;
    return { t: 'step', id, task, step, keySeed, undo: undoing, input: null };
  }

  /** `toldBy`: which of the history and the worker's log have the outcome already. */
  private finish(outcome: StepOutcome, toldBy?: 'history' | 'log' | 'all'): void {
    const { journal, steps, turns } = this.execution;
    const { id } = this.request;
    this.forgetScope();
    steps.delete(id);
    if (toldBy !== 'all') {
      const shown: StepOutcome =
        outcome.status === 'succeeded'
          ? { status: 'succeeded', output: null }
          : { status: outcome.status, error: brief(outcome.error, ERROR_BYTES) };
      const entry: Entry = { t: 'outcome', id, at: Date.now(), outcome: shown };
      if (toldBy !== 'history') journal.add(entry);
      if (toldBy !== 'log') journal.log(this.entry, entry);
    }
    turns.add(() => this.deliver(outcome));
  }
}
