import { finalMarkOf, keepAnswer, mayRunAgain } from './answers.ts';
import { keepInnerKeys, keepKeys } from './business-key.ts';
import { releaseChildLocks } from './lock.ts';
import { EndOfRun } from './parallel.ts';
import type { Place } from './place.ts';
import { FOR_EVER } from './policy.ts';
import type { CoreRun } from './run.ts';
import type { Undo } from './state.ts';
import { doubtsOf } from './unwind.ts';

// A final part of a run loses its undos when it completes. Unlike a point of no return, it leaves the run's other undos
// in place, and the run can still be cancelled.

interface FinalPart {
  task: string;
  /** The undo mark at which the part began. */
  mark: number;
}

/**
 * A retry or a redrive may pass through the part again, and register the same undo again. The record that this leaves
 * keeps that undo from running if the second pass is cut short.
 */
function rememberAsFinal(run: CoreRun, place: Place, undo: Undo): void {
  if (undo.doubted || doubtsOf(run, undo).length > 0) return;
  const seed = finalMarkOf(undo.key.seed);
  const answer = { position: undo.position, until: FOR_EVER, isFinal: true };
  run.host.note({ kind: 'answer', seed, answer });
  if (mayRunAgain(run, place)) keepAnswer(run.state, seed, answer);
}

async function makeFinal(run: CoreRun, place: Place, { task, mark }: FinalPart): Promise<void> {
  const { position } = place;
  run.host.note({ kind: 'final', task, position });
  // A bug discards all that the run did since its last result. Without a result here, a bug in the code that follows
  // would leave no record that the part completed, and a forced cancel would undo it.
  await run.host.lookUp(`${position}:final`, { kind: 'final', position });
  await run.undos.drop(position, mark, (undos) => {
    keepKeys(run, undos);
    for (const undo of undos) rememberAsFinal(run, place, undo);
  });
  keepInnerKeys(run, position);
  releaseChildLocks(run, position, mark);
  // The part went on as if these steps had failed, and no undo is left to settle them.
  run.incidents.unsuppress(position);
}

/** Runs `body` as a final part. If it fails, or is cancelled before it ends, its undos stay for the caller to run. */
export async function runFinal<Result>(
  run: CoreRun,
  place: Place,
  part: FinalPart,
  body: () => Result | Promise<Result>,
): Promise<Result> {
  const complete = () => {
    place.scope.throwIfCancelled();
    return run.uninterrupted(() => makeFinal(run, place, part));
  };
  let result;
  try {
    result = await body();
  } catch (thrown) {
    if (thrown instanceof EndOfRun && !place.scope.cancelled) await complete();
    throw thrown;
  }
  await complete();
  return result;
}
