import { Cancelled, Failure } from './failure.ts';
import type { Place } from './place.ts';
import { cancellation } from './problem.ts';
import { recordable } from './recordable.ts';
import type { CoreRun } from './run.ts';
import { startUnwinding, unwind } from './unwind.ts';

export interface Branch<Result> {
  position: string;
  body(place: Place): Promise<Result>;
}

export type Settled<Result> = { position: string } & ({ ok: true; result: Result } | { ok: false; error: unknown });

/**
 * Runs branches concurrently until `decides` returns true for one's result. The rest are then cancelled and awaited.
 */
async function runBranches<Result>(
  run: CoreRun,
  place: Place,
  branches: Branch<Result>[],
  decides: (settled: Settled<Result>) => boolean,
) {
  const scope = place.scope.child();
  const inOrderOfEnding: Settled<Result>[] = [];
  let decider: Settled<Result> | undefined;
  const settle = (settled: Settled<Result>) => {
    inOrderOfEnding.push(settled);
    if (!decider && decides(settled)) {
      decider = settled;
      scope.cancel();
    }
    return settled;
  };
  const start = (branch: Branch<Result>) => {
    const { position } = branch;
    return branch.body({ ...place, position, scope, branched: true }).then(
      (result) => settle({ position, ok: true, result }),
      (error: unknown) => settle({ position, ok: false, error }),
    );
  };
  const all = await run.uninterrupted(() => Promise.all(branches.map(start)));
  scope.close();
  return { all, inOrderOfEnding, decider };
}

/** Undoes branches whose results are discarded, from the last to the first. */
async function undoBranches(run: CoreRun, place: Place, mark: number, branches: Settled<unknown>[], why: string) {
  for (const branch of branches.toReversed()) {
    const error = !branch.ok && branch.error instanceof Failure ? recordable(branch.error) : cancellation(why);
    await unwind(run, { ...place, position: branch.position }, startUnwinding(mark, error));
  }
}

/** Thrown by a branch that completes the whole run early, as `then: end` does. */
export class EndOfRun<Output> extends Error {
  constructor(readonly output: Output) {
    super('end');
  }
}

const endsRun = (settled: Settled<unknown> | undefined) => settled?.ok === false && settled.error instanceof EndOfRun;
const STOPPED_BY_END = 'another branch ended the run';

export const undoStoppedByEnd = (
  run: CoreRun,
  place: Place,
  mark: number,
  stopped: Settled<unknown>[],
): Promise<void> => undoBranches(run, place, mark, stopped, STOPPED_BY_END);

/**
 * Gives the results in declared order. A branch that fails cancels the others, and its error is thrown once they have
 * stopped.
 */
export async function runAll<Result>(run: CoreRun, place: Place, branches: Branch<Result>[]): Promise<Result[]> {
  const mark = place.firstMark ?? run.undos.mark;
  const { all, inOrderOfEnding, decider } = await runBranches(run, place, branches, (settled) => !settled.ok);
  if (decider && endsRun(decider)) {
    await undoStoppedByEnd(run, place, mark, inOrderOfEnding.slice(inOrderOfEnding.indexOf(decider) + 1));
  }
  if (decider?.ok === false) throw decider.error;
  return all.map((settled) => (settled as { result: Result }).result);
}

/** The most items of a parallel map or a concurrent loop that can be in progress. */
export const MOST_AT_ONCE = 1000;

/**
 * Like `runAll`, with a branch for each item and at most `width` in progress. An item's position is its index, whichever
 * items ended before it.
 */
export async function runEach<Item, Result>(
  run: CoreRun,
  place: Place,
  { items, width }: { items: readonly Item[]; width: number },
  body: (place: Place, item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const results = new Array<Result>(items.length);
  let next = 0;
  async function takeItems(inner: Place): Promise<void> {
    while (next < items.length) {
      inner.scope.throwIfCancelled();
      const index = next++;
      results[index] = await body({ ...inner, position: `${place.position}/@${index}` }, items[index]!, index);
    }
  }
  const lane = { position: place.position, body: takeItems };
  await runAll(
    run,
    place,
    Array.from({ length: Math.min(width, items.length) }, () => lane),
  );
  return results;
}

/** The first success. The other branches are cancelled, waited for and undone. It fails only when all do. */
export async function runFirst<Result>(run: CoreRun, place: Place, branches: Branch<Result>[]): Promise<Result> {
  const mark = place.firstMark ?? run.undos.mark;
  const wins = (settled: Settled<Result>) =>
    settled.ok || !(settled.error instanceof Failure || settled.error instanceof Cancelled);
  const { all, inOrderOfEnding, decider } = await runBranches(run, place, branches, wins);
  const last = decider ?? inOrderOfEnding.at(-1)!;
  if (last.ok || endsRun(last)) {
    const losers = all.filter((settled) => settled !== last);
    await undoBranches(run, place, mark, losers, last.ok ? 'another branch won' : STOPPED_BY_END);
  }
  if (!last.ok) throw last.error;
  return last.result;
}
