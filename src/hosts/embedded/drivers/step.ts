import { beforeAttempt, CRASHES_BEFORE_ALONE, giveUp, succeeded } from '../../../core/attempts.ts';
import type { StepOutcome } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { Resolution } from '../../../core/notes.ts';
import { DEFAULT_KEY_WINDOW, type StepPolicy } from '../../../core/policy.ts';
import { cancellation, standardProblem } from '../../../core/problem.ts';
import { outcomeDespiteResolution, outcomeOfResolution } from '../../../core/resolution.ts';
import { Attempt, type AttemptResult, type FailedAttempt } from '../../../steps/attempt.ts';
import { attemptEnded } from '../../../steps/reports.ts';
import { decideRetry } from '../../../steps/retry-decision.ts';
import type { AttemptRecord } from '../../journal/entries.ts';
import { findMissing } from '../../shared/find-missing.ts';
import { applyAttempt, type StepOperation } from '../../replay/operations.ts';
import type { DrivenRun, Driver } from './driver.ts';
import { Heartbeats } from './heartbeats.ts';
import { nameOfLine } from './line.ts';
import { awaitTurn, lineOf, type Turn, type Wait } from './turn.ts';

const NEVER_BEGUN: FailedAttempt = { how: 'stopped', error: cancellation('the attempt was stopped before it began') };

/** A run that left memory without storing its place in a line does not come straight back to it. */
const BACK_IN_LINE_AFTER = 1000;

/** Makes a step's attempts. Each is on disk before it begins, so that a crash leaves a trace of it. */
export class StepDriver implements Driver {
  finished = false;
  private readonly policy: StepPolicy;
  private readonly forgetScope: () => void;
  private heartbeats: Heartbeats | undefined;
  private waits: (() => void)[] = [];
  /** Held from when an attempt is recorded until it ends. */
  private turn: Turn | undefined;
  private inLine: Wait | undefined;
  private attempt: Attempt | undefined;
  private cancelled = false;
  private resolution: { as: Resolution; record: () => void } | undefined;
  private retryWasDueAt: number | undefined;

  constructor(
    private readonly run: DrivenRun,
    readonly operation: StepOperation,
    /** The last heartbeat that an earlier owner stored. */
    private readonly inherited?: { progress?: Json },
  ) {
    this.policy = run.runtime.steps.policyFor(operation.request);
    // A step that was under way at the upgrade must still finish, so its default window begins only then.
    const { at, lastRun } = run.runtime.store.upgrade;
    const earlier = at - operation.attempts.scheduledAt;
    if (earlier > 0 && run.journal.isStored && run.journal.row.key <= lastRun)
      this.policy.keyWindow ??= DEFAULT_KEY_WINDOW + earlier;
    if (inherited) this.heartbeats = new Heartbeats(run, operation.entry.id);
    this.forgetScope = operation.scope.onCancel(() =>
      run.afterReaction(() => {
        this.cancelled = true;
        this.advance();
      }),
    );
  }

  get dueAt(): number {
    const { queuedAt, retryAt = 0 } = this.operation;
    return queuedAt === undefined ? retryAt : this.run.clock.now() + BACK_IN_LINE_AFTER;
  }

  get place(): Driver['place'] {
    const { run, operation, policy } = this;
    const line = lineOf(run, policy);
    if (!line || operation.queuedAt === undefined) return undefined;
    const deadline = operation.attempts.scheduledAt + (policy.totalTimeout ?? Infinity);
    return { line: nameOfLine(line), since: this.inLineSince, deadline };
  }

  get positionInLine(): number | undefined {
    return this.inLine?.position();
  }

  /** By the machine's clock, which all runs share. */
  private get inLineSince(): number {
    const { clock } = this.run;
    return (this.operation.queuedAt ?? clock.now()) - clock.skipped;
  }

  get isBeingResolved(): boolean {
    return this.resolution !== undefined;
  }

  advance(): void {
    const { run, operation, policy } = this;
    const { attempts } = operation;
    this.pause();
    if (this.finished) return;
    if (this.turn) return this.isUnwanted ? run.journal.after(() => this.attempt?.stop()) : undefined;
    if (operation.open && !run.executes) return;
    if (operation.open) this.recordCrash();
    if (this.resolution) return this.finish(outcomeOfResolution(operation.request, attempts, this.resolution.as));
    if (this.cancelled) return this.finish(giveUp(attempts, 'cancelled', attempts.lastError ?? NEVER_BEGUN.error));
    if (!run.mayWork) return;
    const lack = run.isForced && findMissing([operation], run.runtime);
    if (lack) return this.finish(giveUp(attempts, 'failed', standardProblem('configuration', lack.message)));
    const now = run.clock.now();
    const { retryAt = 0 } = operation;
    this.retryWasDueAt = retryAt || now;
    if (retryAt > now) return this.advanceAt(retryAt);
    const outcome = beforeAttempt(policy, attempts, now);
    if (outcome) this.finish(outcome);
    else this.queue(now);
  }

  pause(): void {
    if (this.waits.length > 0) for (const stopWaiting of this.waits.splice(0)) stopWaiting();
  }

  retryNow(): void {
    this.operation.retryAt = undefined;
    this.advance();
  }

  /** An attempt in flight is stopped first, and counts instead if it succeeds. `record` runs with the outcome. */
  resolve(as: Resolution, record: () => void): void {
    // The operator could see what had become of earlier attempts.
    this.operation.attempts.interrupted = undefined;
    this.resolution = { as, record };
    this.advance();
  }

  /** Tells the attempt in flight to stop, or with `abandon` stops waiting for it. Another will be made. */
  interrupt(abandon: boolean): void {
    if (abandon) this.attempt?.abandon();
    else this.attempt?.stop();
  }

  /** For a run that was never stored. */
  discard(): void {
    this.turn?.end(NEVER_BEGUN);
  }

  private get isUnwanted(): boolean {
    return this.cancelled || this.resolution !== undefined;
  }

  private advanceAt(time: number): void {
    this.waits.push(this.run.clock.at(time, () => (this.advance(), this.run.reconsider())));
  }

  private queue(now: number): void {
    const { run, operation, policy } = this;
    const suspect = operation.attempts.crashes >= CRASHES_BEFORE_ALONE;
    const turn = !suspect && !policy.dependency && run.runtime.isolation.tryEnter();
    if (turn) this.begin(turn, now);
    else this.standInLine(suspect);
  }

  private standInLine(suspect: boolean): void {
    const { run, operation, policy } = this;
    const since = this.inLineSince;
    const wait = awaitTurn(run, {
      driver: this,
      policy,
      suspect,
      since,
      admit: (turn) => this.afterWait(turn),
      refuse: (error) => this.finish(giveUp(operation.attempts, 'failed', error)),
    });
    if (this.turn || this.finished) return;
    this.inLine = wait;
    this.waits.push(() => {
      this.inLine = undefined;
      wait.stop();
    });
    const at = since + run.clock.skipped;
    if (policy.dependency && operation.queuedAt === undefined)
      this.record({ t: 'queued', id: operation.entry.id, at, dependency: policy.dependency.name });
    if (policy.totalTimeout !== undefined) this.advanceAt(operation.attempts.scheduledAt + policy.totalTimeout);
  }

  /** A key's window may have passed meanwhile. */
  private afterWait(turn: Turn): void {
    const now = this.run.clock.now();
    const outcome = beforeAttempt(this.policy, this.operation.attempts, now);
    if (!outcome) return this.begin(turn, now);
    turn.end(NEVER_BEGUN);
    this.finish(outcome);
  }

  private begin(turn: Turn, at: number): void {
    const { run, operation, policy } = this;
    this.turn = turn;
    this.pause();
    run.busy.add(this);
    const dueAt = operation.attempts.started === 0 ? operation.attempts.scheduledAt : this.retryWasDueAt;
    const retries = policy.retry ? policy.retry.retries : 0;
    this.record({
      t: 'attempt',
      id: operation.entry.id,
      at,
      limit: retries === undefined ? undefined : retries + 1,
      alone: turn.alone || undefined,
    });
    run.journal.after(() => this.launch(dueAt));
  }

  private launch(dueAt: number | undefined): void {
    const { run, policy } = this;
    const { request, attempts } = this.operation;
    if (this.isUnwanted || !run.mayWork) return this.ended(NEVER_BEGUN);
    this.attempt = new Attempt({
      run: run.runtime.steps.functionFor(request),
      runId: run.info.id,
      origin: run.info,
      dueAt,
      request,
      policy,
      attempts,
      now: run.clock.now(),
      time: run.runtime.time,
      secrets: run.runtime.secrets,
      onHeartbeat: (progress) => (this.heartbeats ??= new Heartbeats(run, request.id)).beat(progress),
    });
    this.attempt.start((result) => this.ended(result));
  }

  private ended(result: AttemptResult): void {
    const { run, operation, turn } = this;
    this.turn = this.attempt = undefined;
    run.busy.delete(this);
    this.heartbeats?.flush();
    turn!.end('output' in result ? undefined : result);
    if ('output' in result) {
      const success = succeeded(this.policy, operation.attempts, result);
      return this.finish(
        this.resolution ? outcomeDespiteResolution(operation.request, success, this.resolution.as) : success,
      );
    }

    const at = run.clock.now();
    const verdict =
      result.how === 'failed' && !this.isUnwanted
        ? decideRetry(this.policy, operation.attempts, result, at)
        : undefined;
    const retryAt = verdict && 'retryIn' in verdict ? at + verdict.retryIn : undefined;
    this.record({ t: 'attempt-failed', id: operation.entry.id, at, retryAt, ...result });
    if (verdict && 'error' in verdict) return this.finish(giveUp(operation.attempts, 'failed', verdict.error));
    this.advance();
    run.reconsider();
  }

  private recordCrash(): void {
    const { id } = this.operation.entry;
    const { runtime, clock } = this.run;
    const bystander = runtime.crashGuard.workflowCrashedSince(this.operation.open!.at - clock.skipped) || undefined;
    const where = bystander ? " inside a workflow's code" : '';
    const error = standardProblem('runtime', `the process died${where} during the attempt`);
    const unknown = !this.policy.readOnly;
    const { request } = this.operation;
    attemptEnded.publish({ workflow: this.run.info.workflow, request, failure: { how: 'crashed', error, unknown } });
    this.record({
      t: 'attempt-failed',
      id,
      at: this.run.clock.now(),
      how: 'crashed',
      error,
      unknown,
      bystander,
      progress: this.inherited?.progress,
    });
  }

  private record(entry: AttemptRecord): void {
    applyAttempt(this.operation, entry);
    this.run.journal.add(entry);
  }

  private finish(outcome: StepOutcome): void {
    this.finished = true;
    this.pause();
    this.forgetScope();
    this.heartbeats?.forget();
    this.resolution?.record();
    this.run.deliver(this, { t: 'outcome', id: this.operation.entry.id, outcome });
  }
}
