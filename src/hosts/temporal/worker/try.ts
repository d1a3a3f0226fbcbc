import type { Context } from '@temporalio/activity';
import { CancelledFailure } from '@temporalio/common';
import { beforeAttempt, CRASHES_BEFORE_ALONE, succeeded } from '../../../core/attempts.ts';
import type { StepFailure, StepOutcome, StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import { cancellation, type Problem } from '../../../core/problem.ts';
import { Attempt, type AttemptResult, type FailedAttempt } from '../../../steps/attempt.ts';
import { stepsNeededBy } from '../../../steps/connectors/process/gate.ts';
import { decideRetry } from '../../../steps/retry-decision.ts';
import { describeBug, missing } from '../../journal/bugs.ts';
import type { Entry } from '../../journal/entries.ts';
import { RunLog } from '../../journal/run-log.ts';
import { HANDED_BACK } from '../client/pending.ts';
import { orAbsent } from '../client/server.ts';
import { announceRetry } from '../events/errands.ts';
import { type CallCopy, copyOf } from '../wire/copy.ts';
import { toFailure } from '../wire/failures.ts';
import { type Allowed, failureWithin, resultWithin, type Room, within } from '../wire/overflow.ts';
import { brief, sizeOf, WIRE_LIMIT } from '../wire/payloads.ts';
import { DOUBT, type Doubt, type Envelope, type Ours, type Report, type Success } from '../wire/protocol.ts';
import {
  beginAttempt,
  catchUp,
  endAttempt,
  firstRecord,
  fitRecord,
  type StepRecord,
  withoutProgress,
} from '../wire/record.ts';
import { Pulse } from './pulse.ts';
import type { Station } from './station.ts';
import { honouringTemporal } from './thrown.ts';
import { awaitTurn, notMade } from './turn.ts';

/** The server keeps 4 KiB of a failure that it is going to retry. */
const RETRIED_BYTES = 700;
/** A step that a worker lacks is offered again at once so many times, since another worker may have it. */
const QUICK_OFFERS = 5;
const COPY_FRAME = 100;
const OFFER_AGAIN_AFTER = { quickly: 50, slowly: 2000 };

const waiting = (detail: string): Problem => ({ type: HANDED_BACK, status: 503, detail, benign: true });

export const roomOf = ({ info }: Context, bytes = Infinity): Room => ({
  bytes,
  owner: {
    workflowId: info.workflowExecution!.workflowId,
    runId: info.workflowExecution!.runId,
    taskQueue: info.taskQueue,
  },
});

/** One of the server's tries of a step's activity. It makes an attempt if it can, and tells the server what follows. */
export class Try {
  private readonly request: StepRequest;
  private readonly policy: StepPolicy;
  private readonly record: StepRecord;
  private readonly pulse: Pulse;
  /** For what goes into the history. */
  private readonly room: Room;
  private readonly log: RunLog;
  private readonly waits = new AbortController();
  private attempt: Attempt | undefined;
  private late: { output: Json } | undefined;

  constructor(
    private readonly station: Station,
    readonly context: Context,
    input: Json,
    private readonly envelope: Envelope & Allowed,
  ) {
    const request = (this.request = { ...envelope.request, input });
    const { id, task, step, keySeed } = request;
    const record = (this.record = (context.info.heartbeatDetails as StepRecord | undefined) ?? firstRecord(envelope));
    const earlier = [...record.log];
    this.policy = station.steps.policyFor(request);
    record.told ??= this.doubtSoFar;
    this.log = new RunLog(station, envelope.run.id, [{ t: 'step', id, task, step, keySeed, input: null }, ...earlier]);
    catchUp(record, id, this.policy, context.info.attempt, Date.now());
    this.log.write(record.log.filter((entry) => !earlier.includes(entry)));
    this.room = roomOf(context, envelope.allowance?.result);
    this.pulse = new Pulse(context, record, roomOf(context, envelope.allowance?.record));
  }

  async run(): Promise<unknown> {
    const { station, context } = this;
    station.tries.add(this);
    context.cancellationSignal.addEventListener('abort', () => this.interrupt());
    if (station.isClosing || context.cancellationSignal.aborted) this.leaveLine();
    try {
      return await this.perform();
    } finally {
      this.pulse.stop();
      station.tries.delete(this);
    }
  }

  leaveLine(): void {
    this.waits.abort();
  }

  expectCancel(): void {
    this.pulse.expectCancel();
  }

  /** Tells the attempt to stop, or with `abandon` stops waiting for it. */
  interrupt(abandon = false): void {
    this.leaveLine();
    if (abandon) this.attempt?.abandon();
    else this.attempt?.stop();
  }

  private async perform(): Promise<unknown> {
    const { station, request, policy, record } = this;
    const { attempts } = record;
    const { signal } = this.waits;
    const { missing: wasMissing, refusals = 0 } = record;
    record.missing = record.refusals = undefined;
    const tooLate = () => beforeAttempt(policy, attempts, Date.now());
    let outcome = tooLate();
    if (outcome) throw this.giveUp(outcome.status, outcome.error);
    const step = stepsNeededBy(request).find((name) => !station.steps.find(name));
    if (step !== undefined) {
      const { error } = describeBug(missing('step', step, station.steps.names));
      record.refusals = refusals + 1;
      if (!wasMissing && refusals < QUICK_OFFERS)
        throw await this.comeBack(waiting(error.detail!), OFFER_AGAIN_AFTER.quickly);
      if (!wasMissing) this.log.write([{ t: 'blocked', at: Date.now(), error }]);
      record.missing = { step, error };
      throw await this.comeBack(waiting(error.detail!), OFFER_AGAIN_AFTER.slowly);
    }

    const turning = signal.aborted
      ? { comeBackIn: 0 }
      : awaitTurn(station, {
          policy,
          suspect: attempts.crashes >= CRASHES_BEFORE_ALONE,
          since: attempts.scheduledAt,
          signal,
        });
    const wasQueued = record.queued !== undefined;
    record.queued = policy.dependency?.name;
    const turn = await turning;
    if ('refusal' in turn) throw this.giveUp('failed', turn.refusal);
    if ((outcome = tooLate()) || signal.aborted) notMade(turn);
    if (outcome) throw this.giveUp(outcome.status, outcome.error);
    if ('comeBackIn' in turn || signal.aborted) {
      if (record.queued && !wasQueued)
        this.log.write([{ t: 'queued', id: request.id, at: Date.now(), dependency: record.queued }]);
      throw await this.comeBack(waiting('waiting for its turn'), 'comeBackIn' in turn ? turn.comeBackIn : 0);
    }

    const result = await this.makeAttempt();
    turn.end('output' in result ? undefined : result);
    if (!('output' in result)) throw await this.afterFailure(result);
    this.tellOutcome({ status: 'succeeded', output: null });
    // A result with nothing to add stays as it is, for any client to read.
    const { secretsRead, ...answer } = succeeded(policy, attempts, result);
    const { keptUntil, sentAt } = request.mayRepeat ? answer : ({} as Success);
    const log = record.log.length > 1 ? this.fittedRecord.log : undefined;
    const success: Success = { log, keptUntil, sentAt, secretsRead };
    if (request.undo) success.copy = this.copyBeside([result.output, success]);
    const hasMore = Object.values(success).some((member) => member !== undefined);
    return resultWithin(this.room, result.output, hasMore ? success : undefined);
  }

  /** The other half is for the output or the error. */
  private get fittedRecord(): StepRecord {
    return fitRecord(this.record, this.room.bytes / 2);
  }

  private copyBeside(rest: unknown, room = WIRE_LIMIT): CallCopy | undefined {
    return this.envelope.wantsCopy ? copyOf(this.request, room - sizeOf(rest) - COPY_FRAME) : undefined;
  }

  private makeAttempt(): Promise<AttemptResult> {
    const { station, request, policy, record } = this;
    const now = Date.now();
    this.log.write([beginAttempt(record, request.id, policy, now)]);
    this.attempt = new Attempt({
      run: honouringTemporal(station.steps.functionFor(request)),
      runId: this.envelope.run.id,
      origin: this.envelope.run,
      dueAt: this.context.info.currentAttemptScheduledTimestampMs,
      request,
      policy,
      attempts: record.attempts,
      now,
      secrets: station.secrets,
      onHeartbeat: (progress) => {
        record.attempts.progress = progress;
        record.beatAt = Date.now();
        this.pulse.changed();
      },
    });
    return this.attempt.make();
  }

  private async afterFailure(result: FailedAttempt): Promise<Error> {
    const { record, policy } = this;
    const at = Date.now();
    const verdict = result.how === 'failed' ? decideRetry(policy, record.attempts, result, at) : { retryIn: 0 };
    const retryAt = 'retryIn' in verdict && result.how === 'failed' ? at + verdict.retryIn : undefined;
    const end = { t: 'attempt-failed', id: this.request.id, at, retryAt, ...result } as const;
    endAttempt(record, end);
    this.log.write([end]);
    this.late = result.late;
    if ('error' in verdict) return this.giveUp('failed', verdict.error, result.stack);
    if (retryAt !== undefined && this.envelope.run.lifecycle) await announceRetry(this.station, this.envelope);
    return this.comeBack(result.error, verdict.retryIn, result.how === 'failed');
  }

  /** Has the server try again, unless the workflow has asked for the activity to end. */
  private async comeBack(error: Problem, delay: number, isFailure = false): Promise<Error> {
    const { context, record, policy } = this;
    if (context.cancellationDetails?.cancelRequested)
      return new CancelledFailure('stopped', [cancellation('the step was stopped'), within(this.room, this.report())]);
    try {
      if (this.late || this.doubtSoFar !== record.told) await this.tellDoubt();
    } catch (refusal) {
      // An execution takes only 10,000 signals. A workflow of an earlier release would take the report for the step's
      // end, so there the try counts as lost, which is doubt enough.
      if (!this.envelope.allowance) throw refusal;
      return failureWithin(this.room, brief(error, RETRIED_BYTES), {
        nonRetryable: true,
        more: { ...this.report(), goesOn: true },
      });
    }
    record.told = this.doubtSoFar;
    record.tries = context.info.attempt;
    this.pulse.send();
    const timeLeft = record.attempts.scheduledAt + (policy.totalTimeout ?? Infinity) - Date.now();
    const nextRetryDelay = Math.ceil(isFailure ? delay : Math.min(delay, timeLeft));
    return toFailure(brief(error, RETRIED_BYTES), { nonRetryable: false, nextRetryDelay, more: { unwind: 1 } });
  }

  private async tellDoubt(): Promise<void> {
    const { workflowId, runId } = this.context.info.workflowExecution!;
    const { unknownSince, abandoned } = this.record.attempts;
    const doubt: Ours<Doubt> = { unwind: 1, id: this.request.id, unknownSince, abandoned, late: this.late };
    await orAbsent(
      this.station.server.call(({ workflow }) =>
        workflow.getHandle(workflowId, runId).signal(DOUBT, within(this.room, doubt)),
      ),
    );
  }

  private get doubtSoFar(): string {
    const { unknownSince, abandoned = false } = this.record.attempts;
    return `${unknownSince !== undefined} ${abandoned}`;
  }

  private giveUp(status: StepFailure['status'], error: Problem, stack?: string): Error {
    this.tellOutcome({ status, error });
    const more = this.report(status);
    // The text is there twice: as the failure's message, and in its details.
    const room = (WIRE_LIMIT - sizeOf(more)) * 0.75;
    return failureWithin(this.room, brief(error, room), {
      nonRetryable: true,
      more,
      stack: this.late ? undefined : stack,
    });
  }

  private report(status?: StepFailure['status']): Ours<Report> {
    const { fittedRecord: record, late } = this;
    const report = { unwind: 1, record: status || late ? withoutProgress(record) : record, status, late } as const;
    // The other half is for the error.
    return { ...report, copy: this.copyBeside(report, WIRE_LIMIT / 2) };
  }

  private tellOutcome(outcome: StepOutcome): void {
    const entry: Entry = { t: 'outcome', id: this.request.id, at: Date.now(), outcome };
    this.log.write([entry]);
  }
}
