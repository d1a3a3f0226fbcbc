import { standardFailure } from './failure.ts';
import type { ChildRequest } from './host.ts';
import { positionOfIncident } from './incidents.ts';
import { keyOf } from './keys.ts';
import type { LockAnswer, LockChange } from './lock-rules.ts';
import type { Note } from './notes.ts';
import { isWithin } from './place.ts';
import type { CoreRun } from './run.ts';
import type { Scope } from './scope.ts';
import type { Ending, RunInfo } from './state.ts';

// What a run does about locks. It tells its host of each change in a note, and gets the answer as a message. The rules
// are in lock-rules.ts.

/** A history has this change if its run asked for a lock. */
export const LOCK_CHANGE = 'unwind.lock';

/** The run's own lock. */
export interface RunLock {
  key: string;
  name: string;
  /** When the run asked for it. */
  at: number;
  /** `lost`: a redrive has put the run back in the middle of its work, which waits until it has the lock again. */
  status: 'waiting' | 'held' | 'lost';
  /** Set if the request was refused: the holders that wait for each other. */
  cycle?: string[];
}

/** The locks that a child passed on. `order` is that of the first undo which it handed over. */
export type ChildLocks = {
  names: string[];
  position: string;
  order: number;
  /** Its undos are over, and only an incident keeps the locks. */
  awaitsRepair?: boolean;
};

/** A redrive sends this, since the run may have released its lock after the point that it goes on from. */
export type LockLost = { kind: 'lock'; status: 'lost' };

export const ancestorsOf = ({ parent, ancestors = [] }: RunInfo): string[] => (parent ? [...ancestors, parent.id] : []);

export const firstLock = (info: RunInfo, key: string): RunLock => ({
  key,
  name: keyOf(key),
  at: info.startedAt,
  status: 'waiting',
});

export const requestFor = (info: RunInfo, { key, name, at }: RunLock): Extract<Note, { kind: 'lock-wanted' }> => ({
  kind: 'lock-wanted',
  key,
  request: { action: 'acquire', name, run: info.id, ancestors: ancestorsOf(info), at },
});

function change(run: CoreRun, changes: LockChange[]): void {
  if (changes.length > 0) run.host.note({ kind: 'locks-released', changes });
}

const DEADLOCK = { type: 'urn:unwind:error:deadlock', title: 'Deadlock', status: 409, retryable: false } as const;

function deadlockError({ key, cycle = [] }: RunLock) {
  const [holder, ...others] = cycle.map((id) => `the run ${JSON.stringify(id)}`);
  const waits = others.map((other) => `, whose child waits for a lock of ${other}`).join('');
  return standardFailure(
    'runtime',
    `the lock ${JSON.stringify(key)} is held by ${holder}${waits}, which waits for this run. Take locks in one order everywhere, or give the parents one lock`,
    DEADLOCK,
  );
}

/** A run that another caller started, and the runs that await it by its id. It is no descendant of theirs. */
export type ForeignWait = { runId: string; awaitedBy: string[] };

export const foreignWaitOf = (parentId: string, { runId, keys }: ChildRequest): ForeignWait => ({
  runId,
  awaitedBy: [...(keys.ancestors ?? []), parentId],
});

/** What ends the wait, if the foreign run waits for a lock that one of those runs holds. */
export function foreignDeadlock({ runId, awaitedBy }: ForeignWait, holder: string | undefined): Ending | undefined {
  if (holder === undefined || !awaitedBy.includes(holder)) return undefined;
  const detail = `another caller started the run ${JSON.stringify(runId)}, and it waits for a lock of the run ${JSON.stringify(holder)}, which waits for it`;
  return { status: 'faulted', error: { ...DEADLOCK, detail }, isForeign: true };
}

async function waitForLock(run: CoreRun, lock: RunLock, scope: Scope): Promise<void> {
  await run.host.until(() => lock.status !== 'waiting' || lock.cycle !== undefined || scope.cancelled);
  scope.throwIfCancelled();
  if (lock.cycle) throw deadlockError(lock);
}

/**
 * Call it before a new run does anything. It gives no promise if there is no lock to wait for. On replay the history
 * decides, so a deploy may add, change or remove a workflow's lock.
 */
export function takeLock(run: CoreRun, scope: Scope, findKey: (() => string) | undefined): Promise<void> | undefined {
  const recorded = run.host.recordedLock();
  if (recorded === undefined && !(findKey && run.host.changed(LOCK_CHANGE))) return undefined;
  const key = recorded || (findKey?.() ?? '');
  const lock = (run.state.lock = firstLock(run.info, key));
  run.host.note(requestFor(run.info, lock));
  return waitForLock(run, lock, scope);
}

export function receiveLockMessage(run: CoreRun, message: LockAnswer | LockLost): void {
  const { lock } = run.state;
  if (!lock) return;
  if (message.status === 'lost') {
    Object.assign(lock, { at: run.host.now(), status: lock.status === 'waiting' ? 'waiting' : 'lost' });
    return run.host.note(requestFor(run.info, lock));
  }
  if (message.at !== lock.at || lock.status === 'held') return;
  // On Temporal a deploy may have changed the key that the code works out, and the answer has the true one.
  Object.assign(
    lock,
    { name: message.name },
    message.status === 'granted' ? { status: 'held' } : { cycle: message.cycle },
  );
}

function namesOfLocks({ state: { lock, childLocks = {} } }: CoreRun): string[] {
  return [...new Set([...(lock ? [lock.name] : []), ...Object.values(childLocks).flatMap(({ names }) => names)])];
}

/** Passes a child's locks to its parent, if that may still undo the child's work. */
export function passLocks(run: CoreRun, ending: Ending): void {
  const { info } = run;
  if (ending.status !== 'completed' || !(ending.undos?.length || info.undoable)) return;
  const names = namesOfLocks(run);
  if (names.length > 0) ending.locks = { from: info.id, names };
  change(
    run,
    names.map((name) => ({ action: 'pass', name, run: info.id, ancestors: ancestorsOf(info) })),
  );
}

/** For a run that has ended. It keeps its locks while it has incidents, since a repair may still run an undo. */
export function releaseLocks(run: CoreRun): void {
  const { state, info } = run;
  if (!(state.lock ?? state.childLocks) || state.incidents.length > 0) return;
  change(
    run,
    namesOfLocks(run).map((name) => ({ action: 'release', name, run: info.id })),
  );
  state.lock = state.childLocks = undefined;
}

/** Releases the locks of the children within `prefix`, whose undos since `mark` have run or have been discarded. */
export function releaseChildLocks(run: CoreRun, prefix: string, mark = 0): void {
  for (const locks of Object.values(run.state.childLocks ?? {}))
    if (locks.order >= mark && isWithin(locks.position, prefix)) locks.awaitsRepair = true;
  releaseRepairedLocks(run);
}

/** Releases the locks of children that an incident kept, if it is gone. */
export function releaseRepairedLocks(run: CoreRun): void {
  const { childLocks, incidents } = run.state;
  if (!childLocks) return;
  const unsettled = incidents.flatMap((incident) => positionOfIncident(incident) ?? []);
  const changes: LockChange[] = [];
  for (const [from, { names, position, awaitsRepair }] of Object.entries(childLocks)) {
    if (!awaitsRepair || unsettled.some((other) => isWithin(other, position) || isWithin(position, other))) continue;
    delete childLocks[from];
    for (const name of names) changes.push({ action: 'release', name, run: run.info.id, from });
  }
  change(run, changes);
}
