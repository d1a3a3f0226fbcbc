import type { Stored } from '../../../codec/sealer.ts';
import { digestOf } from '../../../core/answers.ts';
import type { AttemptSuccess } from '../../../core/attempts.ts';
import { type Failure, standardFailure } from '../../../core/failure.ts';
import type { StepRequest } from '../../../core/host.ts';
import { keyOf } from '../../../core/keys.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { StepCall, StepOutcomeRow, Transactions } from '../../../store/transactions.ts';
import type { Runtime } from '../running/runtime.ts';

/** What a step's transaction records. This is a storage format. */
interface RecordedOutcome extends AttemptSuccess {
  runId: string;
  /** A hash of the input, under a business key. */
  digest?: string;
}

const refusal = (why: string) =>
  standardFailure('runtime', `another run has committed this step under the same business key, ${why}`, {
    status: 409,
    retryable: false,
  });

/**
 * The outcome of one call of a transactional step. It is stored under the idempotency key, so a step that is sent again,
 * by a retried task, a redrive or another run with its business key, gets its first output and writes nothing.
 */
export class StepOutcomes {
  readonly call: StepCall;
  readonly transactions: Transactions;

  constructor(
    private readonly runtime: Runtime,
    private readonly run: { key: number; info: RunInfo },
    private readonly request: Pick<StepRequest, 'id' | 'step' | 'keySeed' | 'input'>,
  ) {
    const owner = runtime.store.session?.owner ?? '';
    this.transactions = runtime.store.transactions!;
    const { id: position, step, keySeed } = request;
    const isShared = !keySeed.startsWith(run.info.nonce);
    this.call = { run: run.key, owner, position, key: keyOf(JSON.stringify([step, keySeed])), isShared };
  }

  async seal({ output, secretsRead }: AttemptSuccess): Promise<Stored> {
    const digest = this.call.isShared ? digestOf(this.request.input) : undefined;
    const recorded: RecordedOutcome = { output, secretsRead, runId: this.run.info.id, digest };
    return this.runtime.records.sealer.seal(recorded, this.place);
  }

  /** A Failure if the key is spent, and its output is not this call's to have. */
  async open({ stored }: StepOutcomeRow): Promise<AttemptSuccess | Failure> {
    if (stored === null) return refusal('and its output was removed with that run');
    const { sealer } = this.runtime.records;
    const { output, secretsRead, runId, digest } = await sealer.open<RecordedOutcome>(stored, this.place);
    const isOtherInput = runId !== this.run.info.id && digest !== undefined && digest !== digestOf(this.request.input);
    return isOtherInput ? refusal('with another input') : { output, secretsRead };
  }

  /** The success of an attempt whose end was not seen, if it committed. If not, it now never will. */
  async settle(): Promise<AttemptSuccess | undefined> {
    const row = await this.transactions.settleStep(this.call);
    const outcome = row && (await this.open(row));
    return outcome instanceof Error ? undefined : outcome;
  }

  // A codec binds what it encodes to this text, so it is part of the stored format.
  private get place(): string {
    return `the outcome of a step under the key ${this.call.key}`;
  }
}
