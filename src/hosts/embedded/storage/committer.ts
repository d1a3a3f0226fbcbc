import { setTimeout as sleep } from 'node:timers/promises';
import { Appender } from './appender.ts';
import { type Database, storageError } from './database.ts';

/** One writer's part of a commit. */
export interface Write {
  /** Work that must end first, such as encoding. It is called again if it fails. */
  prepare?(): void | Promise<unknown>;
  apply(rows: Appender): void;
  committed(): void;
  /** The commit failed. Returns true if the write gives up; otherwise it is tried until it succeeds. */
  failed?(error: Error): boolean;
}

/** Asked for its write at the last moment, so that all it did in this turn of the event loop goes into one. */
export interface Writer {
  takeWrite(): Write;
}

const FIRST_RETRY = 50;
const LONGEST_RETRY = 2000;

/** Group commit: the writes of all runs in one turn of the event loop share a transaction, and so one wait for the disk. */
export class Committer {
  /** Whether the last try at a commit failed. */
  isFailing = false;
  private writers: Writer[] = [];
  private flushing: Promise<void> | undefined;
  private givingUp = false;
  private gaveUp = false;
  private readonly commit;

  constructor(
    private readonly db: Database,
    private readonly hooks: { beforeCommit(): void; onError(error: Error): void },
  ) {
    const rows = new Appender(db);
    this.commit = db.transaction((writes: Write[]) => {
      hooks.beforeCommit();
      rows.clear();
      for (const write of writes) write.apply(rows);
      rows.flush();
    });
  }

  get isIdle(): boolean {
    return this.flushing === undefined;
  }

  add(writer: Writer): void {
    this.writers.push(writer);
    this.schedule();
  }

  private schedule(): void {
    this.flushing ??= new Promise((resolve) => setImmediate(() => resolve(this.flush())));
  }

  /** A write for a caller who is waiting, and would rather hear of a failure than wait on. */
  write<Result>(apply: (rows: Appender) => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      let result: Result;
      const write = {
        apply(rows: Appender) {
          // It may read the journal.
          rows.flush();
          result = apply(rows);
        },
        committed: () => resolve(result),
        failed: (error: Error) => (reject(error), true),
      };
      this.add({ takeWrite: () => write });
    });
  }

  /** Resolves when nothing is left to write. From now on a commit that fails is dropped, as a crash would drop it. */
  async drain(): Promise<void> {
    this.givingUp = true;
    while (this.flushing && !this.gaveUp) await this.flushing;
  }

  private takeWrites(): Write[] {
    return this.writers.splice(0).map((writer) => writer.takeWrite());
  }

  private async flush(): Promise<void> {
    let writes = this.takeWrites();
    for (let pause = FIRST_RETRY; writes.length > 0; pause = Math.min(pause * 2, LONGEST_RETRY)) {
      try {
        const preparing = writes.map((write) => write.prepare?.()).filter((work) => work !== undefined);
        if (preparing.length > 0) await Promise.all(preparing);
        this.commit.immediate(writes);
        this.isFailing = false;
        break;
      } catch (cause) {
        const error = storageError(this.db.name, cause);
        const isNews = !this.isFailing;
        writes = writes.filter((write) => !write.failed?.(error));
        this.isFailing = writes.length > 0;
        if (this.isFailing && isNews) this.hooks.onError(error);
        // `flushing` stays set, so nothing that follows the lost writes is ever written.
        if (this.givingUp) return void (this.gaveUp = true);
        if (writes.length > 0) await sleep(pause);
        // Callers who came meanwhile join the next try, so that they too hear if it fails.
        writes = writes.concat(this.takeWrites());
      }
    }
    this.flushing = undefined;
    for (const write of writes) write.committed();
    if (this.writers.length > 0) this.schedule();
  }
}
