import { formatDuration, isNegative, toMilliseconds } from './duration.ts';
import { Cancelled, standardFailure } from './failure.ts';
import type { Place } from './place.ts';
import type { Repair } from './repair.ts';
import type { CoreRun } from './run.ts';
import { Scope } from './scope.ts';

export async function sleep(
  run: CoreRun,
  id: string,
  milliseconds: number,
  scope: Scope,
  isForDate?: boolean,
): Promise<void> {
  scope.throwIfCancelled();
  run.busyTasks = 0;
  if (!(await run.host.sleep(id, milliseconds, scope, isForDate))) throw new Cancelled();
}

/**
 * Sleeps until `time`. One that has passed still sets a timer, so that the run's requests do not depend on the clock.
 * Throws a RangeError if it is too far off.
 */
export const sleepUntil = (run: CoreRun, { position, scope }: Place, time: number): Promise<void> =>
  sleep(run, position, toMilliseconds(Math.max(0, time - run.host.now())), scope, true);

/** Cancels `body` when the time is up, waits for it to stop, and fails with a `timeout` error at `instance`. */
export async function withDeadline<Result>(
  run: CoreRun,
  place: Place,
  deadline: { id: string; milliseconds: number; instance?: string },
  body: (place: Place) => Promise<Result>,
): Promise<Result> {
  const scope = place.scope.child();
  const timer = new Scope();
  void run.host.sleep(deadline.id, deadline.milliseconds, timer).then((fired) => fired && scope.cancel());
  try {
    const result = await body({ ...place, scope });
    if (scope.cancelled && !place.scope.cancelled) throw new Cancelled();
    return result;
  } catch (error) {
    // An error that the body had already thrown explains more than the timeout.
    if (!(error instanceof Cancelled) || place.scope.cancelled || !scope.cancelled) throw error;
    const detail = `not finished within ${formatDuration(deadline.milliseconds)}`;
    throw standardFailure('timeout', detail, { instance: deadline.instance });
  } finally {
    timer.cancel();
    scope.close();
  }
}

export const retryTimerOf = (position: string): string => `${position}:retry`;

/**
 * The back-off before a `try` body or a child workflow is retried. An operator's `retry` of the timer cuts it short.
 */
export async function waitToRetry(run: CoreRun, place: Place, delay: number): Promise<void> {
  const id = retryTimerOf(place.position);
  const scope = place.scope.child();
  (run.repairHandlers ??= new Map<string, (repair: Repair) => void>()).set(id, (repair) =>
    repair.kind === 'retry' ? scope.cancel() : run.repairs.cameTooLate(repair, 'gone'),
  );
  try {
    await sleep(run, id, delay, scope);
  } catch (error) {
    if (!(error instanceof Cancelled) || place.scope.cancelled) throw error;
  } finally {
    run.repairHandlers.delete(id);
    scope.close();
  }
}

/** The milliseconds of a computed wait or deadline. A negative duration means that the time has passed, and gives 0. */
export const timeLeft = (run: CoreRun, duration: unknown): number =>
  isNegative(duration) && run.changed('time-has-passed') ? 0 : toMilliseconds(duration);
