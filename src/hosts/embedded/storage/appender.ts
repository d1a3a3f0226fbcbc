import type { Stored } from '../../../codec/sealer.ts';
import type { Database } from './database.ts';

/** A journal row, ready to write. */
export interface SealedRow {
  seq: number;
  entries: Stored;
  outline: string | null;
}

const ROWS_AT_ONCE = 16;
const COLUMNS = 4;

/** Adds the journal rows of one transaction, many to a statement, which halves their cost. */
export class Appender {
  private readonly values: (number | Stored | null)[] = [];
  private readonly one;
  private readonly many;

  constructor(db: Database) {
    // Any error rolls the whole transaction back, so SQLite need not keep copies of pages to undo one statement.
    const insert = (rows: number) =>
      db.prepare(`INSERT OR FAIL INTO journal VALUES ${Array<string>(rows).fill('(?, ?, ?, ?)').join()}`);
    this.one = insert(1);
    this.many = insert(ROWS_AT_ONCE);
  }

  /** The row is in the table only after `flush`. */
  add(key: number, { seq, entries, outline }: SealedRow): void {
    const { values } = this;
    if (values.push(key, seq, entries, outline) === ROWS_AT_ONCE * COLUMNS) this.many.run(...values.splice(0));
  }

  flush(): void {
    while (this.values.length > 0) this.one.run(...this.values.splice(0, COLUMNS));
  }

  /** Forgets the rows of a transaction that failed. */
  clear(): void {
    this.values.length = 0;
  }
}
