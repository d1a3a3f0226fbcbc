// What a store can do in transactions that it shares with the application. Only PostgreSQL has this.
import type { Stored } from '../codec/sealer.ts';
import type { Reads } from './sql/reads.ts';

/** A start, a message or an event that an application's transaction has written, and that has yet to take effect. */
export interface StagedRow {
  id: number;
  /** The id of the run to start or to send to. Null for a published event. */
  run: string | null;
  stored: Stored;
}

export interface Transactions {
  /** Throws unless `transaction` is of a known driver, and is connected to this store's database. */
  enter(transaction: unknown): Promise<ApplicationTransaction>;
  /** The staged rows with a number above `after`, in order. `last` is the highest number that any row has. */
  staged(after: number, limit: number, except: number[]): Promise<(StagedRow & { last: number })[]>;

  /** Waits for a connection until `signal` aborts. The server ends a transaction that is silent for `longestIdle` ms. */
  beginStep(call: StepCall, longestIdle: number, signal: AbortSignal): Promise<StepTransaction>;
  /** Gives the outcome under the call's key. No attempt that the call has made so far can commit afterwards. */
  settleStep(call: StepCall): Promise<StepOutcomeRow | undefined>;
}

/** Nothing here waits for a connection of the pool, or takes a lock that the engine's commits need. */
export interface ApplicationTransaction {
  /** The store's reads, as this transaction sees the database. */
  readonly reads: Reads;
  /** Whether a run has this id or had it, and the first staged start of the id. */
  findStart(id: string): Promise<{ isTaken: boolean; staged: Stored | undefined }>;
  /** Whether a run with this id exists or is staged, even if it is newer than the transaction's snapshot. */
  knowsRun(id: string): Promise<boolean>;
  /** Throws, and writes nothing, if the connection is in no transaction. */
  stage(row: Omit<StagedRow, 'id'> & { isStart: boolean }): Promise<void>;
}

/** One call of a transactional step, by the process that owns its run. */
export interface StepCall {
  run: number;
  /** Empty if this process has no session. */
  owner: string;
  position: string;
  /** A UUID. At most one transaction ever commits an outcome under it. */
  key: string;
  /** Unrelated runs may use the key, so it stays spent after its run is removed. */
  isShared: boolean;
}

/** `stored` is null once the run that had the outcome is removed. */
export type StepOutcomeRow = { stored: Stored | null };

/** The transaction of one attempt. It must be ended by a `commit` that succeeds, by `rollBack` or by `abort`. */
export interface StepTransaction {
  /** For the step. It takes statements only during `run`. */
  readonly client: unknown;
  /** Waits for any other run's transaction under the same key. */
  earlierOutcome(): Promise<StepOutcomeRow | undefined>;
  /** Throws too if the step has left the transaction unable to commit. */
  run<Output>(step: () => Output): Promise<Awaited<Output>>;
  record(outcome: Stored): Promise<void>;
  /** Refused unless the call's owner holds the run and its lease. */
  commit(): Promise<void>;
  /** `wasCut`: the connection had been lost. It never rejects. */
  rollBack(): Promise<{ wasCut: boolean }>;
  /** Closes the connection, even in the middle of a statement. */
  abort(): void;
}
