import { type Answer, keepAnswer } from './answers.ts';
import { isUndoable, releaseKeys, userAt } from './business-key.ts';
import { childRunPosition, markAsUndone } from './child.ts';
import { Cancelled, Failure } from './failure.ts';
import type { Json } from './json.ts';
import { expiryOfDoubt, firstSentAt } from './key-window.ts';
import { keyOf } from './keys.ts';
import { releaseChildLocks } from './lock.ts';
import { isWithin, type Place, positionPart } from './place.ts';
import { FOR_EVER } from './policy.ts';
import { type Problem, standardProblem } from './problem.ts';
import { recordable } from './recordable.ts';
import type { CoreRun } from './run.ts';
import { Scope } from './scope.ts';
import type { Undo, UnknownOutcome, Unwinding } from './state.ts';
import { callStep } from './step.ts';

/** `$undo` in a workflow file, and the default input of an undo step in TypeScript. */
export type UndoFacts<Input = Json, Output = Json> = {
  input: Input;
  output: Output;
  /** The error that caused the undoing. */
  error: Problem;
  /** The key of the step being undone. */
  idempotencyKey: string;
};

export const startUnwinding = (mark: number, error: Problem): Unwinding => ({ mark, error, undoErrors: [] });

/** The error that caused the undoing, with the undos that failed added to any that it already carried. */
export function errorAfter({ error, undoErrors }: Unwinding): Problem {
  return undoErrors.length === 0 ? error : { ...error, undoErrors: [...(error.undoErrors ?? []), ...undoErrors] };
}

export interface RunningUndo {
  undo: Undo;
  /** The position prefix of the undo's steps. */
  root: string;
  /** Identifies the undone effect in the keys of the undo's steps. */
  seed: string;
  /** The key seeds of the undo's steps that have succeeded. */
  seeds: string[];
}

const UNSURE = standardProblem(
  'runtime',
  "a deploy changed the step's input while it was under way, and its undo's `with` may have used the new values: check the undo's input, then retry it or undo it by hand",
);

const about = ({ task, position, childRuns }: Undo) => ({ task, position, ...(childRuns && { childRuns }) });

export const undoPosition = (undo: Undo, round = 0) => `^${undo.epoch.total}.${round}${undo.position}`;

/**
 * Runs one undo, shielded from cancellation, and returns its error if it fails for good. Its steps have the same keys
 * each time, unless it is given a new `round`. Only an operator's repair has a `scope` to stop it with.
 */
export async function performUndo(
  run: CoreRun,
  undo: Undo,
  cause: Problem,
  round = 0,
  scope = new Scope(),
): Promise<Problem | undefined> {
  const { work, input, output } = undo;
  const place: Place = { position: undoPosition(undo, round), scope, undoing: true, covered: true };
  const facts = (): UndoFacts => ({ input, output, error: cause, idempotencyKey: keyOf(undo.key.seed) });
  run.host.note({ kind: 'undoing', ...about(undo) });
  const running: RunningUndo = { undo, root: place.position, seed: `${undo.key.seed}^${round}`, seeds: [] };
  (run.runningUndos ??= new Set()).add(running);
  delete undo.failedKeySeed;
  try {
    if ('step' in work) {
      const position = `${place.position}/${positionPart(work.step)}`;
      const call = {
        task: work.step,
        step: work.step,
        input: 'input' in work ? work.input : facts(),
        policy: work.policy,
      };
      run.host.note({ kind: 'task', name: work.step, task: work.step });
      await callStep(run, { ...place, position }, call);
    } else await run.program.undoTask(run, place, work, facts());
  } catch (error) {
    if (error instanceof Cancelled && scope.cancelled) throw error;
    if (!(error instanceof Failure)) return run.host.bug(error);
    // The failed undo's incident replaces the unknown outcomes inside it. Those steps keep their keys, even if they are
    // refused later.
    for (const incident of run.incidents.unknownWithin(place.position)) {
      const { id, keySeed } = incident.request;
      const answer = run.state.answers?.[keySeed] ?? { position: id, until: FOR_EVER };
      keepAnswer(run.state, keySeed, answer);
      if (answer.output === undefined)
        Object.assign(answer, { sentAt: firstSentAt(incident), until: expiryOfDoubt(incident) });
      run.incidents.close(incident);
    }
    return recordable(error);
  } finally {
    run.runningUndos.delete(running);
  }
  for (const seed of running.seeds) delete run.state.answers?.[seed];
  run.incidents.unsuppress(place.position);
  run.host.note({ kind: 'undone', ...about(undo) });
  return undefined;
}

/** The keys of a failed undo's steps that may have had their effect. */
function keysInDoubt(run: CoreRun, undo: Undo): Answer[] {
  return Object.values(run.state.answers ?? {}).filter(
    ({ position, output, sentAt }) =>
      isWithin(position, undoPosition(undo)) && output === undefined && sentAt !== undefined,
  );
}

/** Has the windows of a failed undo's keys count from their next attempts. */
export function restartWindows(run: CoreRun, undo: Undo): void {
  for (const answer of Object.values(run.state.answers ?? {}))
    if (isWithin(answer.position, undoPosition(undo)) && answer.output === undefined)
      Object.assign(answer, { sentAt: undefined, turnedAwayAt: undefined });
}

/** When the first of a failed undo's keys in doubt expires. */
export function expiryOfUndo(run: CoreRun, undo: Undo): number | undefined {
  const keys = keysInDoubt(run, undo);
  return keys.length > 0 ? Math.min(...keys.map(({ until }) => until)) : undefined;
}

/** Like `performUndo`, but an effect shared under a business key is undone only by the last run that holds it. */
export function performUndoIfLast(
  run: CoreRun,
  undo: Undo,
  cause: Problem,
  round = 0,
  scope?: Scope,
): Promise<Problem | undefined> {
  const own = undo.key.shared?.user ? undo.key.shared : undefined;
  const inner = undo.innerKeys?.filter(({ user }) => user) ?? [];
  if (!own && inner.length === 0) return performUndo(run, undo, cause, round, scope);
  return releaseKeys(run, undoPosition(undo, round), own, inner).then((verdict) => {
    if (typeof verdict === 'object') return verdict;
    // A later round is for an effect that arrived after its undo, whichever run made that undo.
    if (verdict === 'granted' || (verdict === 'spent' && round > 0)) return performUndo(run, undo, cause, round, scope);
    // Another run holds the effect, so an abandoned attempt that is still running changes nothing.
    if (verdict === 'shared') for (const doubt of doubtsOf(run, undo)) doubt.abandoned = undefined;
    run.host.note({ kind: 'undo-skipped', ...about(undo) });
    return undefined;
  });
}

/** The unknown outcomes that running `undo` would settle. */
export function doubtsOf(run: CoreRun, { position, afterAttempt, key }: Undo): UnknownOutcome[] {
  return run.incidents
    .unknownWithin(position)
    .filter(({ request, shared }) =>
      request.id === position ? !key.shared || !shared || shared.name === key.shared.name : afterAttempt,
    );
}

/**
 * Undoes one effect, renews its key, and opens an incident if the undo fails. `hasNewKey` says that the caller has
 * already renewed the key.
 */
export async function undoEffect(
  run: CoreRun,
  undo: Undo,
  cause: Problem,
  hasNewKey = false,
): Promise<Problem | undefined> {
  const { incidents } = run;
  const doubts = doubtsOf(run, undo);
  markAsUndone(run, undo.namedChildren);
  if (undo.settle && (doubts.length > 0 || undo.doubted))
    await run.host.sleep(`${undoPosition(undo)}:settle`, undo.settle, new Scope());

  const { shared } = undo.key;
  const innerKeys = run.undos.takeInnerKeys(undo.position);
  if (innerKeys) undo.innerKeys = [...(undo.innerKeys ?? []), ...innerKeys];
  // A call from before a key's users were recorded must still not undo an effect that newer runs hold.
  if (shared && !shared.user && run.changed('spare-shared-effect')) shared.user = userAt(run, undo.position);
  const error = 'step' in undo.work && undo.work.isUnsure ? UNSURE : await performUndoIfLast(run, undo, cause);
  // Even a failed undo may have had its effect, so the old key is never used again.
  delete run.state.answers?.[undo.key.seed];
  if (!hasNewKey) run.undos.rekey(undo.position, cause, shared, undo.innerKeys);
  if (undo.child) run.undos.rekey(childRunPosition(undo.child), cause);
  for (const { position } of undo.namedChildren ?? [])
    if (position !== undo.child) run.undos.rekey(childRunPosition(position), cause);
  for (const doubt of doubts) {
    if (doubt.abandoned) incidents.report(Object.assign(doubt, { undo, undone: 1, quiet: false }));
    else incidents.close(doubt);
  }
  if (!error) return undefined;

  const details = { task: undo.task, error, undo, cause, keyExpiresAt: expiryOfUndo(run, undo) };
  const incident = incidents.open({ kind: 'failed-undo', ...details, holds: undo.blocks });
  if (!undo.blocks) return error;
  await incidents.repaired(incident);
  return undefined;
}

/** Runs a scope's undos one at a time, last registered first. Its steps must all have settled. */
export async function unwind(run: CoreRun, place: Place, unwinding: Unwinding, resumable = false): Promise<void> {
  run.incidents.unsuppress(place.position, (incident) => !run.undos.has(incident.request.id));
  for (let undo; (undo = await run.undos.pop(place.position, unwinding.mark));) {
    run.undoing++;
    const error = await run.uninterrupted(() => undoEffect(run, undo, unwinding.error));
    run.undoing--;
    if (error) unwinding.undoErrors.push(error);
    if (resumable) await run.checkpoint(place.scope);
  }
  run.incidents.unsuppress(place.position);
  // The undo of a task around this scope would take back its children's work too.
  if (run.state.childLocks && !isUndoable(run, place) && !run.defersUndos(place.position))
    releaseChildLocks(run, place.position, unwinding.mark);
}
