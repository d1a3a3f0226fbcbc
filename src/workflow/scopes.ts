import type { Duration } from '../core/duration.ts';
import { Failure } from '../core/failure.ts';
import { runFinal } from '../core/final.ts';
import { stringifyJson } from '../core/json-text.ts';
import { checkShape } from '../core/option-shape.ts';
import { MOST_AT_ONCE } from '../core/parallel.ts';
import type { Place } from '../core/place.ts';
import { cancellation } from '../core/problem.ts';
import { recordable } from '../core/recordable.ts';
import type { CoreRun } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import { timeLeft, withDeadline } from '../core/timers.ts';
import { errorAfter, startUnwinding, unwind } from '../core/unwind.ts';
import { MAP } from './options.ts';
import { isDeliberate, type Region } from './region.ts';

const DEFAULT_CONCURRENCY = 10;

type Work<Result> = (place: Place) => Promise<Result>;

/** Runs `work` under a deadline, if there is one. */
export function within<Result>(
  run: CoreRun,
  place: Place,
  timeout: Duration | undefined,
  instance: string,
  work: Work<Result>,
): Promise<Result> {
  if (timeout === undefined) return work(place);
  const deadline = { id: `${place.position}:timeout`, milliseconds: timeLeft(run, timeout), instance };
  return withDeadline(run, place, deadline, work);
}

/** Like `allOrNothing`, but once `work` has succeeded it is never undone. */
export function finalOrNothing<Result>(
  region: Region,
  place: Place,
  scope: Scope,
  work: Work<Result>,
): Promise<Result> {
  const { run } = region;
  return runFinal(run, place, { task: 'scope', mark: run.undos.mark }, () =>
    allOrNothing(region, place, scope, async (inner) => {
      const result = await work(inner);
      // The code may have caught a cancel from outside, and left its work half done.
      scope.throwIfCancelled();
      return result;
    }),
  );
}

/** Reads the arguments of `run.map`. The items are copied, so that the workflow can change its list meanwhile. */
export function readMap<Item>(items: Iterable<Item>, options: { concurrency?: number }) {
  if (typeof items !== 'object' || items === null || !(Symbol.iterator in items))
    throw new TypeError('run.map takes a list of items, and then a function');
  checkShape(options, MAP, 'options');
  const { concurrency: width = DEFAULT_CONCURRENCY } = options;
  if (!Number.isInteger(width) || width < 1 || width > MOST_AT_ONCE)
    throw new RangeError(`concurrency is a whole number from 1 to ${MOST_AT_ONCE}, not ${stringifyJson(width)}`);
  return { items: [...items], width };
}

/**
 * Runs `work` in `scope`, and undoes it unless it succeeds. If the enclosing function has already ended, the undos are
 * left to the code that unwinds that function, so that all undos run in one reverse order.
 */
export async function allOrNothing<Result>(
  region: Region,
  place: Place,
  scope: Scope,
  work: Work<Result>,
): Promise<Result> {
  const { run } = region;
  const { mark } = run.undos;
  try {
    const result = await work({ ...place, scope });
    if (!place.scope.cancelled) scope.throwIfCancelled();
    return result;
  } catch (thrown) {
    if (!isDeliberate(thrown)) throw thrown;
    const isFromOutside = place.scope.cancelled;
    if (isFromOutside && (region.isOver || run.undos.mark === mark || !run.changed('undo-cancelled-scope')))
      throw thrown;
    // A commit step that was cancelled with this scope may still succeed, and then this scope's effects must not be
    // undone.
    if (isFromOutside && run.isCommitting) await run.host.until(() => !run.isCommitting);
    const hasFailed = thrown instanceof Failure;
    const unwinding = startUnwinding(mark, hasFailed ? recordable(thrown) : cancellation('its scope was cancelled'));
    unwinding.undoErrors = run.takeUndoErrors(place.position);
    await unwind(run, place, unwinding);
    if (isFromOutside && !hasFailed) run.keepUndoErrors(place.position, unwinding.undoErrors);
    throw hasFailed && unwinding.undoErrors.length > 0 ? Failure.from(errorAfter(unwinding)) : thrown;
  } finally {
    scope.close();
  }
}
