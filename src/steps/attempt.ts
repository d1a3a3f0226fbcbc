import type { AttemptFailure, AttemptSuccess } from '../core/attempts.ts';
import { formatDuration } from '../core/duration.ts';
import { Cancelled, Failure, standardFailure, toProblem } from '../core/failure.ts';
import { copyJson, type Json, type JsonObject } from '../core/json.ts';
import { isBuiltInCall, keyOf } from '../core/keys.ts';
import { toPayload } from '../core/payload.ts';
import { mayFailWithEffect, mayLeaveDoubt, type StepPolicy } from '../core/policy.ts';
import { cancellation } from '../core/problem.ts';
import { DEFAULT_ATTEMPT_TIMEOUT, NO_CONNECTION, outOfTime } from '../core/retry.ts';
import { withSecretNames } from '../core/secrets.ts';
import { type AttemptDescription, AttemptTelemetry } from './attempt-telemetry.ts';
import type { ConnectorContext } from './context.ts';
import { AttemptSecrets, type Secrets } from './secrets.ts';
import { type StepLine, stepLog } from './step-log.ts';
import { readThrown, type Thrown } from './thrown.ts';
import { MACHINE_TIME, type Time } from './time.ts';

/** How long a step has to settle after its attempt has timed out. Beyond it, the step is abandoned. */
export const GRACE_PERIOD = 5000;

/** The share of its timeout that an attempt may spend waiting for a connection. */
const LONGEST_QUEUE_SHARE = 1 / 4;

export interface AttemptSetup extends AttemptDescription {
  run: (input: unknown, step: ConnectorContext) => unknown;
  policy: StepPolicy;
  time?: Time;
  secrets: Secrets;
  onHeartbeat(progress: Json | undefined): void;
  /** Without it, what the step logs is dropped. */
  onLog?: (line: StepLine, attempt: AttemptDescription) => void;
}

export type FailedAttempt = AttemptFailure & Pick<Thrown, 'stack' | 'hidesPermanent'>;

export type AttemptResult = AttemptSuccess | FailedAttempt;

/** The object that a step receives. It can be destructured or spread, and its costly members are made on first use. */
class Context implements ConnectorContext {
  declare readonly idempotencyKey: string;
  declare readonly signal: AbortSignal;
  declare readonly log: ConnectorContext['log'];
  readonly #attempt: Attempt;
  readonly attempt: number;
  readonly runId: string;
  readonly lastHeartbeat: Json | undefined;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
    const { attempts, runId } = attempt.setup;
    this.attempt = attempts.started;
    this.runId = runId;
    this.lastHeartbeat = attempts.progress === undefined ? undefined : toPayload(attempts.progress, 'the progress');
    Object.defineProperty(this, 'idempotencyKey', Context.#key);
    Object.defineProperty(this, 'signal', Context.#signal);
    Object.defineProperty(this, 'log', Context.#log);
  }

  // A spread would leave out getters of the class, and with them the key that keeps a charge from being repeated.
  // All contexts share these getters, since V8 keeps a getter made for one object until a full garbage collection.
  static readonly #key = {
    enumerable: true,
    get(this: Context): string {
      this.#attempt.hasReadKey = true;
      return keyOf(this.#attempt.setup.request.keySeed);
    },
  };

  static readonly #signal = {
    enumerable: true,
    get(this: Context): AbortSignal {
      return this.#attempt.signal;
    },
  };

  static readonly #log = {
    enumerable: true,
    get(this: Context): ConnectorContext['log'] {
      const { setup, secrets } = this.#attempt;
      // The step may log after its attempt is over, when the count has moved on.
      const attempt = { ...setup, attempts: { ...setup.attempts, started: this.attempt } };
      return stepLog(secrets, (line) => setup.onLog?.(line, attempt));
    },
  };

  get afterUnknownOutcome(): boolean {
    return this.#attempt.setup.attempts.unknownSince !== undefined;
  }

  get settings(): JsonObject {
    return this.#attempt.setup.request.settings ?? {};
  }

  readonly heartbeat = (progress?: unknown): void => this.#attempt.heartbeat(progress);
  readonly secret = (name: string): Promise<string> => this.#attempt.secrets.read(name);
  readonly mask = (text: string): string => this.#attempt.secrets.maskText(text);

  get onQueued(): () => () => void {
    return () => this.#attempt.queued();
  }

  conceal(text: string): void {
    this.#attempt.secrets.conceal(text);
  }

  concealIfSecret(derived: string, source: string): void {
    this.#attempt.secrets.concealIfSecret(derived, source);
  }
}

/** One attempt of a step, under its timeouts. Every host runs steps through this. */
export class Attempt {
  hasReadKey = false;
  private onEnd: ((result: AttemptResult) => void) | undefined;
  private controller: AbortController | undefined;
  /** Why the step's signal was aborted. */
  private reason: Error | undefined;
  private stoppedFor: string | undefined;
  private wasStopped: true | undefined;
  private timedOut: Failure | undefined;
  private progress: Json | undefined;
  /** Whether the step has been called. Its secrets are read first. */
  private called = false;
  private over = false;
  private outOfTime: boolean | undefined;
  private clearTimeout: (() => void) | undefined;
  private clearHeartbeat: (() => void) | undefined;
  private readonly telemetry: AttemptTelemetry;
  readonly secrets: AttemptSecrets;

  constructor(readonly setup: AttemptSetup) {
    this.telemetry = new AttemptTelemetry(setup);
    this.secrets = new AttemptSecrets(setup.secrets, setup.runId);
  }

  /** Calls the step. `onEnd` is called once, which may be before this returns. */
  start(onEnd: (result: AttemptResult) => void): void {
    const { policy, attempts, now } = this.setup;
    const { totalTimeout, attemptTimeout = totalTimeout ?? DEFAULT_ATTEMPT_TIMEOUT } = policy;
    const timeLeft = attempts.scheduledAt + (totalTimeout ?? Infinity) - now;
    this.onEnd = onEnd;
    this.clearTimeout =
      timeLeft <= attemptTimeout
        ? this.time.setTimeout(
            () => this.timeOut(Failure.from(outOfTime(totalTimeout!, attempts.lastError)), true),
            timeLeft,
          )
        : this.time.setTimeout(
            () => this.timeOut(standardFailure('timeout', `the attempt took over ${formatDuration(attemptTimeout)}`)),
            attemptTimeout,
          );
    this.expectHeartbeat();
    void this.perform();
  }

  /** `start`, for a caller that awaits. */
  make(): Promise<AttemptResult> {
    return new Promise((resolve) => this.start(resolve));
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.reason) this.controller.abort(this.reason);
    return this.controller.signal;
  }

  /** Tells the step to stop. The step is still awaited, until it settles or times out. */
  stop(): void {
    this.wasStopped = true;
    this.abort(new Cancelled());
  }

  /**
   * Called when the step waits for a pooled connection. Returns the function to call when the wait is over. A long wait
   * would use up the timeout, so the attempt is stopped instead, and is repeated without counting as a failure.
   */
  queued(): () => void {
    if (this.over) return () => {};
    const {
      totalTimeout,
      attemptTimeout = totalTimeout ?? DEFAULT_ATTEMPT_TIMEOUT,
      heartbeatTimeout,
    } = this.setup.policy;
    const stopWaiting = () => {
      this.stoppedFor ??= NO_CONNECTION;
      this.stop();
    };
    return this.time.setTimeout(
      stopWaiting,
      Math.min(attemptTimeout, heartbeatTimeout ?? Infinity) * LONGEST_QUEUE_SHARE,
    );
  }

  /** Gives up waiting for a step that may still be running. */
  abandon(): void {
    this.end({ ...this.failure(this.reason), abandoned: this.mayHaveEffect });
  }

  heartbeat(progress: unknown): void {
    if (this.over) return;
    if (progress !== undefined) this.progress = this.recordable(progress);
    if (!this.timedOut) this.expectHeartbeat();
    this.setup.onHeartbeat(this.progress === undefined ? this.setup.attempts.progress : this.progress);
  }

  private recordable(progress: unknown): Json {
    try {
      return this.secrets.mask(toPayload(progress, 'the progress'));
    } catch (error) {
      // The throw ends the step in the middle of its work, so its outcome is unknown.
      throw new Failure({ ...toProblem(error), outcomeUnknown: true });
    }
  }

  private get time(): Time {
    return this.setup.time ?? MACHINE_TIME;
  }

  private get mayHaveEffect(): boolean {
    return this.called && mayFailWithEffect(this.setup.policy);
  }

  private get leavesDoubt(): boolean {
    return this.called && mayLeaveDoubt(this.setup.policy);
  }

  private get reliesOnKey(): boolean | undefined {
    return this.hasReadKey || this.setup.request.reliesOnKey;
  }

  private expectHeartbeat(): void {
    const { heartbeatTimeout } = this.setup.policy;
    if (heartbeatTimeout === undefined) return;
    this.clearHeartbeat?.();
    const missed = () =>
      this.timeOut(standardFailure('timeout', `no heartbeat for ${formatDuration(heartbeatTimeout)}`));
    this.clearHeartbeat = this.time.setTimeout(missed, heartbeatTimeout);
  }

  private abort(reason: Error): void {
    this.reason ??= reason;
    this.controller?.abort(this.reason);
    if (!this.called) this.abandon();
  }

  private timeOut(failure: Failure, isTotal?: boolean): void {
    this.outOfTime = isTotal;
    this.clearTimeout?.();
    this.clearHeartbeat?.();
    this.timedOut = failure;
    this.clearTimeout = this.time.setTimeout(() => this.abandon(), this.setup.policy.readOnly ? 0 : GRACE_PERIOD);
    this.abort(failure);
  }

  private async perform(): Promise<void> {
    const { request, attempts } = this.setup;
    let result;
    try {
      const readEarlier = withSecretNames(request.secretsRead, attempts.secretsRead);
      if (readEarlier) await this.secrets.recall(readEarlier);
      const input = request.secrets ? await this.secrets.reveal(request.input, request.secrets) : request.input;
      if (this.over) return;
      result = this.resultOf(await this.call(input));
    } catch (error) {
      result = this.failure(error);
    }
    this.end(result);
  }

  private call(input: Json): unknown {
    const { run, request } = this.setup;
    // A copy, so that a step that changes its input does not change the next attempt's.
    const copy = request.secrets ? toPayload(input, `the input of ${request.step}`) : copyJson(input);
    this.called = true;
    return this.telemetry.around(run, copy, new Context(this));
  }

  private resultOf(value: unknown): AttemptResult {
    const { request, policy } = this.setup;
    let output;
    try {
      output = this.secrets.mask(toPayload(value, `the output of ${request.step}`));
    } catch (error) {
      return { ...this.failure(error), unknown: this.leavesDoubt };
    }
    if (!this.timedOut) return { output, reliesOnKey: this.reliesOnKey };
    return { ...this.failure(this.timedOut), late: mayFailWithEffect(policy) ? { output } : undefined };
  }

  private failure(thrown: unknown): FailedAttempt {
    const read = readThrown(thrown, this.secrets);
    const { keyWindow } = this.setup.policy;
    const known = { unknown: read.unknown && this.leavesDoubt, progress: this.progress, keyWindow };
    if (this.timedOut)
      return {
        how: 'failed',
        error: toProblem(this.timedOut),
        ...known,
        outOfTime: this.outOfTime,
        wasStopped: this.wasStopped,
      };
    if (this.reason)
      return { how: 'stopped', error: cancellation(this.stoppedFor ?? 'the attempt was told to stop'), ...known };
    const isRefused = !read.unknown && this.mayHaveEffect && (read.refused || isBuiltInCall(this.setup.request.step));
    // A provider repeats a permanent refusal for as long as it has the key, so no effect can fall in that window.
    const isTurnedAway = !read.unknown && this.leavesDoubt && this.reliesOnKey && read.error.retryable !== false;
    return { how: 'failed', ...read, ...known, refused: isRefused || undefined, turnedAway: isTurnedAway || undefined };
  }

  private end(result: AttemptResult): void {
    if (this.over) return;
    this.over = true;
    if (this.secrets.namesRead) result.secretsRead = this.secrets.namesRead;
    this.telemetry.end('output' in result ? undefined : result);
    this.clearTimeout?.();
    this.clearHeartbeat?.();
    this.onEnd!(result);
  }
}
