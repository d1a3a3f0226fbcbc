// What a store can do inside a transaction that is not its own. Only PostgreSQL has this.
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
