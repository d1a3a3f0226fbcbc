import type { KeyChange, KeyReply, Sighting } from './key-users.ts';
import { type Key, keyOf, type SharedKey } from './keys.ts';
import type { Place } from './place.ts';
import { type Problem, standardProblem } from './problem.ts';
import type { CoreRun } from './run.ts';
import { Scope } from './scope.ts';

// What a run does to use a business key, which it shares with other runs. The rules are in key-users.ts.

/** An undo waits 1 s for another run's call to end, then twice as long each time: about an hour in all. */
const FIRST_WAIT = 1000;
const MOST_WAITS = 12;

const changeOf = (run: CoreRun, { name, undone, user }: SharedKey, action: KeyChange['action']): KeyChange => ({
  name,
  undone,
  user: user!,
  at: run.host.now(),
  action,
});

async function changeKey(
  run: CoreRun,
  position: string,
  shared: SharedKey,
  action: KeyChange['action'],
  sighting?: Sighting,
) {
  const change = { ...changeOf(run, shared, action), ...sighting };
  return ((await run.host.lookUp(`${position}:${action}`, { kind: 'key', change })) as KeyReply).verdict;
}

export const userAt = (run: CoreRun, position: string): string => keyOf(run.info.nonce + position);

export const keyName = (run: CoreRun, task: string, businessId: string): string =>
  keyOf(JSON.stringify([run.info.workflow, task, businessId]));

/**
 * Whether an enclosing task, in this run or an ancestor, has an undo that would take back an effect made at `place`.
 */
export const isUndoable = (run: CoreRun, place: Place): boolean | undefined => place.undoable ?? run.info.undoable;

/** Registers the call as a user of the business key `name`, and returns the key's current generation. */
export async function joinKey(run: CoreRun, place: Place, name: string): Promise<Key> {
  const { position } = place;
  const user = userAt(run, position);
  for (;;) {
    const change = { name, user, at: run.host.now(), action: 'join' } as const;
    // A history from before a key's users were recorded has only the generation number.
    const reply = (await run.host.lookUp(`${position}:key`, { kind: 'key', change })) as KeyReply | number;
    if (typeof reply !== 'number' && reply.verdict === 'spent') continue;
    const shared: SharedKey =
      typeof reply === 'number'
        ? { name, undone: reply }
        : { name: reply.name, undone: reply.undone, since: reply.since, turnedAwayAt: reply.turnedAwayAt, user };
    const seed = `${shared.name}@${shared.undone}`;
    if (isUndoable(run, place)) (run.state.innerKeys ??= {})[`${position}/${name}`] = shared;
    const wasSent = run.incidents.unknownUnder(seed) ?? run.state.answers?.[seed];
    if (shared.user && !wasSent) (run.joinedKeys ??= new Map()).set(shared, position);
    return { seed, shared };
  }
}

/** Records that the call has succeeded. Resolves with false if another run has undone the effect meanwhile. */
export async function holdKey(run: CoreRun, position: string, shared: SharedKey, canUndo: boolean): Promise<boolean> {
  run.joinedKeys?.delete(shared);
  return (await changeKey(run, position, shared, canUndo || run.info.undoable ? 'hold' : 'keep')) === 'granted';
}

/** Records that the call had no effect. */
export function leaveKey(
  run: CoreRun,
  position: string,
  shared: SharedKey,
  isRefused: boolean,
  sighting?: Sighting,
): void {
  run.joinedKeys?.delete(shared);
  delete run.state.innerKeys?.[`${position}/${shared.name}`];
  const change = changeOf(run, shared, isRefused ? 'refuse' : 'leave');
  run.host.note({ kind: 'key', position, change: { ...change, ...sighting } });
}

/**
 * Ends the generation of a key whose window has passed with no effect. Resolves with false if another run holds the
 * effect, or may yet find that its own call made it.
 */
export async function closeKey(run: CoreRun, position: string, shared: SharedKey): Promise<boolean> {
  run.joinedKeys?.delete(shared);
  return (await changeKey(run, position, shared, 'refuse', { wasSeen: true })) !== 'shared';
}

/**
 * Leaves the keys of calls that were never made, because of a cancel or an error in their input. Otherwise each call
 * would count as in flight for ever, and a refused key would never be renewed.
 */
export function leaveUnsentKeys(run: CoreRun): void {
  for (const [shared, position] of run.joinedKeys ?? [])
    if (!shared.isUnconfirmed) leaveKey(run, position, shared, false);
}

/**
 * Marks the run's business keys as final, once it can no longer be undone. Holding them for ever would also be correct,
 * but a key's record would grow with each duplicate run.
 */
export function keepKeys(run: CoreRun, undos = run.state.undos): void {
  for (const { position, key, innerKeys = [] } of undos)
    for (const shared of [key.shared, ...innerKeys]) keepKey(run, position, shared);
}

/** Marks the business keys used within `position` as final, so that the undo of an enclosing task does not release them. */
export function keepInnerKeys(run: CoreRun, position: string): void {
  for (const shared of run.undos.takeInnerKeys(position) ?? []) keepKey(run, position, shared);
}

function keepKey(run: CoreRun, position: string, shared: SharedKey | undefined): void {
  if (shared?.user && !shared.isUnconfirmed)
    run.host.note({ kind: 'key', position, change: changeOf(run, shared, 'keep') });
}

async function release(run: CoreRun, position: string, shared: SharedKey): Promise<KeyReply['verdict']> {
  for (let waits = 0; ; waits++) {
    const verdict = await changeKey(run, position, shared, 'release');
    if (verdict !== 'wait' || waits === MOST_WAITS) return verdict;
    await run.host.sleep(`${position}:others`, FIRST_WAIT * 2 ** waits, new Scope());
  }
}

/**
 * Releases the run's hold on a step's own business key, or else on the keys used inside a task. Resolves with `granted`
 * if the undo should run, with the reason if it should be skipped, or with a problem if an operator must decide.
 */
export async function releaseKeys(
  run: CoreRun,
  position: string,
  own: SharedKey | undefined,
  inner: SharedKey[],
): Promise<Exclude<KeyReply['verdict'], 'wait'> | Problem> {
  const verdicts = [];
  for (const shared of own ? [own] : inner) verdicts.push(await release(run, position, shared));
  if (verdicts.every((verdict) => verdict === 'granted')) return 'granted';
  const [first] = verdicts;
  if (own && (first === 'shared' || first === 'spent')) return first;
  const detail = verdicts.includes('wait')
    ? 'another run is still making this call under the same business key: retry when that has ended'
    : 'this undo would also take back an effect that another run holds under a business key: undo the rest by hand, then resolve';
  return standardProblem('runtime', detail);
}
