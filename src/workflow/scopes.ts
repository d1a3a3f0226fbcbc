import { withDeadline } from '../core/deadline.ts';
import { type Duration, toMilliseconds } from '../core/duration.ts';
import { Failure } from '../core/failure.ts';
import type { Place } from '../core/place.ts';
import { cancellation } from '../core/problem.ts';
import { recordable } from '../core/recordable.ts';
import type { Run } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import { errorAfter, startUnwinding, unwind } from '../core/unwind.ts';
import { isDeliberate } from './region.ts';

type Work<Result> = (place: Place) => Promise<Result>;

/** Runs `work` under a deadline, if there is one. */
export function within<Result>(
  run: Run,
  place: Place,
  timeout: Duration | undefined,
  instance: string,
  work: Work<Result>,
): Promise<Result> {
  if (timeout === undefined) return work(place);
  const deadline = { id: `${place.position}:timeout`, milliseconds: toMilliseconds(timeout), instance };
  return withDeadline(run, place, deadline, work);
}

/**
 * Runs `work` in `scope`, and undoes it unless it succeeds. When the cancel comes from further out, the undos wait for
 * whoever handles that, so that all go in one order.
 */
export async function allOrNothing<Result>(run: Run, place: Place, scope: Scope, work: Work<Result>): Promise<Result> {
  const { mark } = run.undos;
  try {
    const result = await work({ ...place, scope });
    if (!place.scope.cancelled) scope.throwIfCancelled();
    return result;
  } catch (thrown) {
    if (!isDeliberate(thrown) || place.scope.cancelled) throw thrown;
    const hasFailed = thrown instanceof Failure;
    const unwinding = startUnwinding(mark, hasFailed ? recordable(thrown) : cancellation('its scope was cancelled'));
    await unwind(run, place, unwinding);
    throw hasFailed && unwinding.undoErrors.length > 0 ? Failure.from(errorAfter(unwinding)) : thrown;
  } finally {
    scope.close();
  }
}
