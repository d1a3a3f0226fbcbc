// Who gets a lock, on every host. The rules are those of nested transactions:
//
// - A run gets a lock once every run that holds it is one of its own ancestors. So a child never waits for its parent,
//   and its siblings take turns.
// - A child that hands its undos to its parent passes its locks on with them.
// - Otherwise waiters get a lock in the order of their arrival.
//
// The rules are generators that yield calls of a `LockTable`, so that a host can answer those from a database, a server
// or memory. Read `yield*` as `await`. Every change can be repeated.

/** `depth` is the number of the run's ancestors. */
export type Hold = { run: string; depth: number; /** The child that passed it on, or empty. */ from: string };

/** `at` is when the run asked, which also tells the answer to this request from that to an earlier one. */
export type Waiter = { run: string; /** The runs that await it, outermost first. */ ancestors: string[]; at: number };

/** `name` is the hash of a lock's key, which is user data. */
export type LockRequest = { action: 'acquire'; name: string } & Waiter;

export type LockChange =
  | LockRequest
  /** Makes the run's parent a holder too. */
  | { action: 'pass'; name: string; run: string; ancestors: string[] }
  /** Without `from`, the run gives up all its holds on the lock, and its place in the queue. */
  | { action: 'release'; name: string; run: string; from?: string }
  | Deadlock;

/** Refuses the lock to the descendants of `ancestor` that wait for it. `cycle` has the holders, from this lock's on. */
export type Deadlock = { action: 'refuse'; name: string; ancestor: string; cycle: string[] };

/** What a run is told of its request. */
export type LockAnswer = { kind: 'lock'; name: string; at: number } & (
  { status: 'granted' } | { status: 'deadlock'; cycle: string[] }
);

export type AddressedAnswer = { run: string; answer: LockAnswer };

export interface LockReads {
  /** The deepest of the lock's holders. The others are its ancestors. */
  holder(name: string): string | undefined;
  /** The locks that the run's descendants wait for, each with the time of the earliest request. */
  awaitedBelow(run: string): { name: string; at: number }[];
}

export interface LockTable extends LockReads {
  holds(name: string, run: string): boolean;
  addHold(name: string, hold: Hold): void;
  removeHolds(name: string, run: string, from?: string): void;
  /** The `at` of the run's request, if it is in the queue. */
  waitingSince(name: string, run: string): number | undefined;
  addWaiter(name: string, waiter: Waiter): void;
  removeWaiter(name: string, run: string): void;
  /** The first in the queue, of all or of the descendants of `ancestor`. */
  firstWaiter(name: string, ancestor?: string): { run: string; depth: number; at: number } | undefined;
}

export type Rule<Result> = Generator<{ method: keyof LockTable; given: unknown[] }, Result, unknown>;

function* table<Method extends keyof LockTable>(
  method: Method,
  ...given: Parameters<LockTable[Method]>
): Rule<ReturnType<LockTable[Method]>> {
  return (yield { method, given }) as ReturnType<LockTable[Method]>;
}

export interface Changed {
  answers: AddressedAnswer[];
  /** A run now waits for a holder that may have waiting descendants. */
  mayDeadlock?: boolean;
}

const granted = (name: string, { run, at }: Pick<Waiter, 'run' | 'at'>): Changed => ({
  answers: [{ run, answer: { kind: 'lock', name, at, status: 'granted' } }],
});

function* acquire(request: LockRequest): Rule<Changed> {
  const { name, run, ancestors, at } = request;
  const holder = yield* table('holder', name);
  if (holder === undefined || ancestors.includes(holder)) {
    yield* table('addHold', name, { run, depth: ancestors.length, from: '' });
    return granted(name, request);
  }
  if (yield* table('holds', name, run)) return granted(name, request);
  const since = yield* table('waitingSince', name, run);
  // A request that is repeated keeps its place, and a new one goes to the end.
  if (since !== at) {
    if (since !== undefined) yield* table('removeWaiter', name, run);
    yield* table('addWaiter', name, { run, ancestors, at });
  }
  // No holder awaits a run that has no parent.
  return { answers: [], mayDeadlock: ancestors.length > 0 };
}

function* release(name: string, run: string, from: string | undefined): Rule<Changed> {
  if (from === undefined) yield* table('removeWaiter', name, run);
  const before = yield* table('holder', name);
  yield* table('removeHolds', name, run, from);
  const holder = yield* table('holder', name);
  if (holder === before) return { answers: [] };
  const next = yield* table('firstWaiter', name, holder);
  if (!next) return { answers: [], mayDeadlock: holder !== undefined && !!(yield* table('firstWaiter', name)) };
  yield* table('removeWaiter', name, next.run);
  yield* table('addHold', name, { run: next.run, depth: next.depth, from: '' });
  return granted(name, next);
}

function* refuse({ name, ancestor, cycle }: Deadlock): Rule<Changed> {
  const answers: AddressedAnswer[] = [];
  for (let waiter; (waiter = yield* table('firstWaiter', name, ancestor));) {
    yield* table('removeWaiter', name, waiter.run);
    answers.push({ run: waiter.run, answer: { kind: 'lock', name, at: waiter.at, status: 'deadlock', cycle } });
  }
  return { answers };
}

/** Touches only the lock that the change names. */
export function* applyLockChange(change: LockChange): Rule<Changed> {
  if (change.action === 'acquire') return yield* acquire(change);
  if (change.action === 'release') return yield* release(change.name, change.run, change.from);
  if (change.action === 'refuse') return yield* refuse(change);
  const { name, run, ancestors } = change;
  if (yield* table('holds', name, run))
    yield* table('addHold', name, { run: ancestors.at(-1)!, depth: ancestors.length - 1, from: run });
  return { answers: [] };
}

/** A descendant of `holder` has waited for the lock `name` since `at`. */
type Wait = { holder: string; name: string; at: number };

function* pathOfWaits(from: string, to: string, visited: Set<string>): Rule<Wait[] | undefined> {
  visited.add(from);
  const holder = yield* table('holder', from);
  if (holder === undefined) return undefined;
  for (const { name, at } of yield* table('awaitedBelow', holder)) {
    // The holder's own descendants are about to get its lock.
    if (name === from) continue;
    const rest = name === to ? [] : visited.has(name) ? undefined : yield* pathOfWaits(name, to, visited);
    if (rest) return [{ holder, name, at }, ...rest];
  }
  return undefined;
}

/** Looks for a cycle of waits through a lock, with `LockReads` alone. The latest wait in the cycle is the one to fail. */
export function* findDeadlock(name: string): Rule<Deadlock | undefined> {
  const waits = yield* pathOfWaits(name, name, new Set());
  if (!waits) return undefined;
  const latest = Math.max(...waits.map(({ at }) => at));
  const index = waits.findLastIndex(({ at }) => at === latest);
  const cycle = [...waits.slice(index + 1), ...waits.slice(0, index + 1)].map(({ holder }) => holder);
  return { action: 'refuse', name: waits[index]!.name, ancestor: waits[index]!.holder, cycle };
}

/** For a host with one table for all locks: applies the changes, and ends the deadlocks that they make. */
export function* changeLocks(changes: LockChange[]): Rule<AddressedAnswer[]> {
  const all: AddressedAnswer[] = [];
  for (const change of changes) {
    const { answers, mayDeadlock } = yield* applyLockChange(change);
    all.push(...answers);
    for (let deadlock; mayDeadlock && (deadlock = yield* findDeadlock(change.name));)
      all.push(...(yield* refuse(deadlock)).answers);
  }
  return all;
}
