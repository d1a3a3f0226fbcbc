import { sleep } from './deadline.ts';
import { Cancelled } from './failure.ts';
import type { Place } from './place.ts';
import type { Run } from './run.ts';

export const retryTimerOf = (position: string): string => `${position}:retry`;

/** The wait before work is tried again as a whole. An operator's `retry` of the timer cuts it short. */
export async function waitToRetry(run: Run, place: Place, delay: number): Promise<void> {
  const id = retryTimerOf(place.position);
  const scope = place.scope.child();
  (run.retryWaits ??= new Map()).set(id, scope);
  try {
    await sleep(run, id, delay, scope);
  } catch (error) {
    if (!(error instanceof Cancelled) || place.scope.cancelled) throw error;
  } finally {
    run.retryWaits.delete(id);
    scope.close();
  }
}
