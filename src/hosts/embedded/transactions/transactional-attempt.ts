import { setTimeout as sleep } from 'node:timers/promises';
import type { AttemptSuccess } from '../../../core/attempts.ts';
import { messageOf } from '../../../core/failure.ts';
import { standardProblem } from '../../../core/problem.ts';
import { DEFAULT_ATTEMPT_TIMEOUT } from '../../../core/retry.ts';
import { Attempt, type AttemptResult, type AttemptSetup, GRACE_PERIOD } from '../../../steps/attempt.ts';
import type { ConnectorContext } from '../../../steps/context.ts';
import { Unreachable } from '../../../store/store.ts';
import type { StepTransaction } from '../../../store/transactions.ts';
import { Backoff } from '../../shared/backoff.ts';
import { NOT_STARTED } from '../../shared/wait-queue.ts';
import type { DrivenRun } from '../drivers/driver.ts';
import type { StepOutcomes } from './step-outcomes.ts';

const FIRST_PAUSE = 50;
const LONGEST_PAUSE = 2000;
/** An attempt whose connection is cut is repeated without counting as a failure. The step itself may be the cause. */
const MOST_FREE_REPEATS = 5;
const LONGEST_TIMER = 2 ** 31 - 1;

/** Undefined if the attempt may have committed. `StepOutcomes.settle` then says whether it did. */
type Ending = AttemptResult | undefined;

/** An attempt inside a database transaction, which commits the step's writes together with its output. */
export class TransactionalAttempt {
  private onEnd: ((result: Ending) => void) | undefined;
  private readonly stopping = new AbortController();
  private attempt: Attempt | undefined;
  private transaction: StepTransaction | undefined;
  private wasCommittedEarlier = false;
  private isCommitting = false;

  constructor(
    private readonly run: DrivenRun,
    private readonly setup: AttemptSetup,
    private readonly outcomes: StepOutcomes,
  ) {}

  /** `onEnd` is called once. */
  start(onEnd: (result: Ending) => void): void {
    this.onEnd = onEnd;
    void this.perform().then((result) => this.end(result));
  }

  /** Rolls back at once, unless COMMIT has been sent. */
  stop(): void {
    this.stopping.abort();
    if (!this.isCommitting) this.attempt?.stop();
  }

  abandon(): void {
    this.stop();
    this.attempt?.abandon();
    this.transaction?.abort();
    this.end(this.isCommitting ? undefined : NOT_STARTED);
  }

  private end(result: Ending): void {
    const { onEnd } = this;
    this.onEnd = undefined;
    onEnd?.(result);
  }

  private async perform(): Promise<Ending> {
    const transaction = (this.transaction = await this.begin());
    if (!transaction) return NOT_STARTED;
    if (this.stopping.signal.aborted) return (await transaction.rollBack(), NOT_STARTED);
    const run = (input: unknown, step: ConnectorContext) => this.call(transaction, input, step);
    const attempt = (this.attempt = new Attempt({ ...this.setup, run, now: this.run.clock.now() }));
    attempt.signal.addEventListener('abort', () => transaction.abort());
    let result = await attempt.make();
    if ('output' in result) {
      try {
        return await this.commit(transaction, result);
      } catch (error) {
        if (this.isCommitting && error instanceof Unreachable)
          return (transaction.abort(), void (await transaction.rollBack()));
        const failed = standardProblem('runtime', `the step's transaction was not committed: ${messageOf(error)}`);
        result = attempt.signal.aborted ? NOT_STARTED : { how: 'failed', error: failed };
      }
    }
    const { wasCut } = await transaction.rollBack();
    // Only an error that leaves the connection usable shows that the server refused the commit.
    if (wasCut && this.isCommitting) return undefined;
    const { started, failures } = this.setup.attempts;
    return wasCut && started - failures <= MOST_FREE_REPEATS ? { ...result, how: 'stopped' } : result;
  }

  /** The wait for a connection uses up no attempt and none of its timeout. Undefined if the step must stop first. */
  private async begin(): Promise<StepTransaction | undefined> {
    const { run, outcomes, setup } = this;
    const { signal } = this.stopping;
    const { totalTimeout, attemptTimeout = totalTimeout ?? DEFAULT_ATTEMPT_TIMEOUT } = setup.policy;
    const timeLeft = setup.attempts.scheduledAt + (totalTimeout ?? Infinity) - setup.now;
    const timer = setTimeout(() => this.stopping.abort(), Math.min(timeLeft, LONGEST_TIMER));
    try {
      for (const backoff = new Backoff(FIRST_PAUSE, LONGEST_PAUSE); !signal.aborted;) {
        try {
          return await outcomes.transactions.beginStep(outcomes.call, attemptTimeout + GRACE_PERIOD, signal);
        } catch (error) {
          const message = `${messageOf(error)}. The step ${setup.request.step} waits for a transaction`;
          if (!backoff.isFailing && !signal.aborted)
            run.runtime.log({ at: new Date().toISOString(), level: 'error', run: run.info.id, message });
          await sleep(backoff.fail(), undefined, { signal }).catch(() => {});
        }
      }
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  private async call(transaction: StepTransaction, input: unknown, step: ConnectorContext): Promise<unknown> {
    const row = await transaction.earlierOutcome();
    if (!row)
      return transaction.run(() => this.setup.run(input, Object.assign(step, { transaction: transaction.client })));
    const earlier = await this.outcomes.open(row);
    if (earlier instanceof Error) throw earlier;
    this.wasCommittedEarlier = true;
    return earlier.output;
  }

  private async commit(transaction: StepTransaction, success: AttemptSuccess): Promise<AttemptSuccess> {
    const { signal } = this.attempt!;
    const stored = this.wasCommittedEarlier ? undefined : await this.outcomes.seal(success);
    signal.throwIfAborted();
    if (stored) await transaction.record(stored);
    signal.throwIfAborted();
    this.isCommitting = true;
    await transaction.commit();
    return success;
  }
}
