import { randomUUID } from 'node:crypto';
import type { Sealer, Stored } from '../../../codec/sealer.ts';
import { EngineError } from '../../../core/engine-error.ts';
import type { Json } from '../../../core/json.ts';
import type { RunEvent, RunInfo } from '../../../core/state.ts';
import { isFinished } from '../../../core/status.ts';
import type { Pinned } from '../../../dsl/definition.ts';
import type { ApplicationTransaction, Transactions } from '../../../store/transactions.ts';
import { lockKeyAhead } from '../../../workflow/lock.ts';
import type { LoadedWorkflow, Staging, StartSettings } from '../../backend.ts';
import { refuseIfDifferent, refuseIfStoredDiffers } from '../running/known-id.ts';
import type { Runtime } from '../running/runtime.ts';
import { Definitions } from '../storage/definitions.ts';
import { Records } from '../storage/records.ts';

export interface StagedStart extends Pick<RunInfo, 'workflow' | 'input' | 'given' | 'trace' | 'tags' | 'requestedAt'> {
  /** It is fixed here, so that a row which a restored backup brings back starts a run with the same idempotency keys. */
  nonce: string;
  /** The key of a TypeScript workflow's lock, for a process that stores the run and lacks its code. */
  lockKey?: string;
  /** The row holds the whole workflow file, so no process needs to have it, and pruning cannot remove it. */
  file?: { hash: string; pinned: Pinned };
}

/** What a staged row holds. This is a storage format. */
export type StagedRequest = { start: StagedStart } | { event: RunEvent };

// A codec binds what it encodes to this text, so it is part of the stored format.
const placeOf = (run: string | null) =>
  run === null ? 'a staged event' : `a staged request for run ${JSON.stringify(run)}`;

export const openStaged = (sealer: Sealer, run: string | null, stored: Stored): Promise<StagedRequest> =>
  sealer.open(stored, placeOf(run));

/**
 * Starts runs and sends events inside an application's transaction. Each call makes the checks of its ordinary form, on
 * the transaction's own connection, and adds one row. `StagedMover` gives the row its effect once it is committed.
 */
export class TransactionStaging implements Staging {
  private isKeyChecked = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly transactions: Transactions,
    private readonly onStaged: () => void,
  ) {}

  async start(
    given: unknown,
    workflow: LoadedWorkflow,
    id: string,
    input: Json,
    { refusal, ...settings }: Omit<StartSettings, 'virtualTime'>,
  ): Promise<void> {
    const { records, time } = this.runtime;
    const transaction = await this.enter(given);
    const { name, pinned } = workflow;
    const file = pinned && { hash: pinned.hash, pinned: pinned.definition.settings.pinned };
    const lockKey = lockKeyAhead(workflow.options, input);
    const start = { workflow: name, input, nonce: randomUUID(), ...settings, requestedAt: time.now(), file, lockKey };
    const { isTaken, staged } = await transaction.findStart(id);
    if (isTaken) await refuseIfStoredDiffers(this.recordsIn(transaction), id, start);
    else if (staged)
      refuseIfDifferent(id, ((await openStaged(records.sealer, id, staged)) as { start: StagedStart }).start, start);
    else if (refusal !== undefined) throw new EngineError('invalid', refusal);
    // A repeated start is staged too, since only that shows whether the connection is in a transaction.
    await this.stage(transaction, id, { start });
  }

  async send(given: unknown, id: string, event: RunEvent): Promise<void> {
    const transaction = await this.enter(given);
    const records = this.recordsIn(transaction);
    let row = await transaction.reads.findRun(id);
    if (!row && !(await transaction.knowsRun(id))) row = await records.find(id);
    if (row && isFinished(row.status))
      throw new EngineError('conflict', `the run ${JSON.stringify(id)} has already ended: it is ${row.status}`);
    if (row) await records.refuseIfKeyIsWrong(row);
    await this.stage(transaction, id, { event });
  }

  async publish(given: unknown, event: RunEvent): Promise<void> {
    const { store, records, committer, resume } = this.runtime;
    const transaction = await this.enter(given);
    if (!resume)
      await new Definitions({ ...store, ...transaction.reads }, records.sealer, committer).refuseIfKeyIsWrong();
    await this.stage(transaction, null, { event });
  }

  private async enter(given: unknown): Promise<ApplicationTransaction> {
    const transaction = await this.transactions.enter(given);
    if (!this.isKeyChecked) await this.recordsIn(transaction).refuseIfKeyIsMissing();
    this.isKeyChecked = true;
    return transaction;
  }

  private recordsIn({ reads }: ApplicationTransaction): Records {
    const { store, records } = this.runtime;
    return new Records({ ...store, ...reads }, records.sealer);
  }

  private async stage(transaction: ApplicationTransaction, run: string | null, request: StagedRequest): Promise<void> {
    const stored = await this.runtime.records.sealer.seal(request, placeOf(run));
    await transaction.stage({ run, isStart: 'start' in request, stored });
    this.onStaged();
  }
}
