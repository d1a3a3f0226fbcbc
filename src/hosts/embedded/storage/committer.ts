import { setTimeout as sleep } from 'node:timers/promises';
import { Backoff } from '../../shared/backoff.ts';
import { Appender } from './appender.ts';
import type { CommitThread } from './commit-thread.ts';
import { type Database, storageError } from './database.ts';
import { Offload } from './offload.ts';
import { type PlainWrite, prepare, type Write, type Writer } from './write.ts';

interface Hooks {
  beforeCommit(): void;
  onError(error: Error): void;
  /** Gives nothing where a second thread cannot be used. */
  startThread: () => CommitThread | undefined;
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
  private readonly offload;

  constructor(
    private readonly db: Database,
    private readonly hooks: Hooks,
  ) {
    this.offload = new Offload(hooks.startThread, () => this.schedule());
    const rows = new Appender(db);
    this.commit = db.transaction((writes: Write[]) => {
      hooks.beforeCommit();
      rows.clear();
      for (const write of writes) write.apply(rows);
      rows.flush();
    });
  }

  get isIdle(): boolean {
    return this.flushing === undefined && !this.offload.isBusy;
  }

  add(writer: Writer): void {
    this.writers.push(writer);
    this.schedule();
  }

  private schedule(): void {
    this.flushing ??= this.flushSoon();
  }

  /** Apart from `schedule`, which would otherwise make the scope for these functions on every call. */
  private flushSoon(): Promise<void> {
    return new Promise((resolve) => setImmediate(() => resolve(this.flush())));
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
    await this.offload.close();
    while (this.flushing && !this.gaveUp) await this.flushing;
  }

  private takeWrites(): Write[] {
    return this.writers.splice(0).map((writer) => writer.takeWrite());
  }

  /** What the thread cannot take waits until all that is away has come back, so each run's writes keep their order. */
  private async flush(): Promise<void> {
    const { offload } = this;
    if (offload.accepts(this.writers)) offload.send(this.takeWrites() as PlainWrite[]);
    const writes = offload.isBusy
      ? offload.takeCommitted()
      : await this.commitHere(offload.refused.splice(0).concat(this.takeWrites()));
    // `flushing` stays set, so nothing that follows the lost writes is ever written.
    if (!writes) return void (this.gaveUp = true);
    this.flushing = undefined;
    for (const write of writes) write.committed();
    if (offload.isBusy ? offload.hasCommitted : this.writers.length + offload.refused.length > 0) this.schedule();
  }

  /** Resolves with the writes that are on disk, or with nothing if they were dropped. */
  private async commitHere(first: Write[]): Promise<Write[] | undefined> {
    let writes = first;
    const backoff = new Backoff(FIRST_RETRY, LONGEST_RETRY);
    while (writes.length > 0) {
      try {
        const preparing = prepare(writes);
        if (preparing) await preparing;
        const began = performance.now();
        this.commit.immediate(writes);
        this.offload.pressure.record(writes.length, performance.now() - began);
        this.isFailing = false;
        break;
      } catch (cause) {
        const error = storageError(this.db.name, cause);
        const isNews = !this.isFailing;
        writes = writes.filter((write) => !write.failed?.(error));
        this.isFailing = writes.length > 0;
        if (this.isFailing && isNews) this.hooks.onError(error);
        if (this.givingUp) return undefined;
        if (writes.length > 0) await sleep(backoff.fail());
        // Callers who came meanwhile join the next try, so that they too hear if it fails.
        writes = writes.concat(this.takeWrites());
      }
    }
    return writes;
  }
}
