import { type AddressedAnswer, changeLocks, type LockAnswer, type LockChange } from '../../../core/lock-rules.ts';
import { type LockRecords, MemoryLocks } from '../../../core/memory-locks.ts';

/** The locks of all the runs of one schedule, and the answers that are on their way to those runs. */
export class Locks {
  private readonly records: LockRecords = {};
  private readonly table = new MemoryLocks(this.records);
  private readonly answers: AddressedAnswer[] = [];
  /** When each run last asked, by its own clock. */
  private readonly askedAt = new Map<string, number>();

  get state(): unknown {
    return [this.records, this.answers];
  }

  get isUsed(): boolean {
    return this.askedAt.size > 0;
  }

  change(changes: LockChange[]): void {
    this.answers.push(...this.table.apply(changeLocks(changes.map((change) => this.inOrderOfArrival(change)))));
  }

  hasAnswer(run: string): boolean {
    return this.answers.some((addressed) => addressed.run === run);
  }

  takeAnswer(run: string): LockAnswer | undefined {
    const index = this.answers.findIndex((addressed) => addressed.run === run);
    return index < 0 ? undefined : { ...this.answers.splice(index, 1)[0]!.answer, at: this.askedAt.get(run)! };
  }

  /** The holder of the lock that the run waits for, if it waits. */
  blockerOf(run: string): string | undefined {
    const { records, table } = this;
    const name = Object.keys(records).find((one) => records[one]!.waiters.some((waiter) => waiter.run === run));
    return name === undefined ? undefined : table.holder(name);
  }

  /** Runs side by side have a clock each, so a request's time is replaced by its place among those that wait. */
  private inOrderOfArrival(change: LockChange): LockChange {
    if (change.action !== 'acquire') return change;
    this.askedAt.set(change.run, change.at);
    const places = Object.values(this.records).flatMap(({ waiters }) => waiters.map(({ at }) => at));
    return { ...change, at: Math.max(0, ...places) + 1 };
  }
}
