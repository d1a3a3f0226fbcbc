import type { Hold, LockTable, Rule, Waiter } from './lock-rules.ts';

/** By name. A lock that nobody holds or waits for has no entry. */
export type LockRecords = Record<string, { holds: Hold[]; waiters: Waiter[] }>;

/** A table of locks as plain data, for the explorer and for Temporal's sandbox. */
export class MemoryLocks implements LockTable {
  constructor(private readonly records: LockRecords = {}) {}

  apply<Result>(rule: Rule<Result>): Result {
    let next = rule.next();
    while (!next.done) {
      const { method, given } = next.value;
      next = rule.next((this[method] as (...given: unknown[]) => unknown).apply(this, given));
    }
    return next.value;
  }

  holder(name: string): string | undefined {
    return this.records[name]?.holds.at(-1)?.run;
  }

  awaitedBelow(run: string): { name: string; at: number }[] {
    return Object.keys(this.records).flatMap((name) => {
      const first = this.firstWaiter(name, run);
      return first ? { name, at: first.at } : [];
    });
  }

  holds(name: string, run: string): boolean {
    return this.records[name]?.holds.some((hold) => hold.run === run) ?? false;
  }

  addHold(name: string, hold: Hold): void {
    const { holds } = (this.records[name] ??= { holds: [], waiters: [] });
    if (holds.some(({ run, from }) => run === hold.run && from === hold.from)) return;
    holds.splice(holds.findLastIndex(({ depth }) => depth <= hold.depth) + 1, 0, hold);
  }

  removeHolds(name: string, run: string, from?: string): void {
    const record = this.records[name];
    if (!record) return;
    record.holds = record.holds.filter((hold) => hold.run !== run || (from !== undefined && hold.from !== from));
    if (record.holds.length + record.waiters.length === 0) delete this.records[name];
  }

  waitingSince(name: string, run: string): number | undefined {
    return this.records[name]?.waiters.find((waiter) => waiter.run === run)?.at;
  }

  /** Requests may overtake each other on their way here, so the queue goes by their times. */
  addWaiter(name: string, waiter: Waiter): void {
    const { waiters } = this.records[name]!;
    waiters.splice(waiters.findLastIndex(({ at }) => at <= waiter.at) + 1, 0, waiter);
  }

  removeWaiter(name: string, run: string): void {
    const waiters = this.records[name]?.waiters ?? [];
    const index = waiters.findIndex((waiter) => waiter.run === run);
    if (index >= 0) waiters.splice(index, 1);
  }

  firstWaiter(name: string, ancestor?: string): ReturnType<LockTable['firstWaiter']> {
    const first = this.records[name]?.waiters.find(
      ({ ancestors }) => ancestor === undefined || ancestors.includes(ancestor),
    );
    return first && { run: first.run, depth: first.ancestors.length, at: first.at };
  }
}
