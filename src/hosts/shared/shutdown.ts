import { GRACE_PERIOD } from '../../steps/attempt.ts';
import { MACHINE_TIME, type Time } from '../../steps/time.ts';

/** `stop` aborts the attempt's signal and still waits for the step. `abandon` gives up waiting for the step. */
export type Interruption = 'stop' | 'abandon';

/** The work of a host that has stopped starting attempts. */
export interface WorkInFlight {
  /** Settles when every attempt has ended and its result is recorded. */
  drained: Promise<unknown>;
  /** Applies to every attempt that is still in flight. */
  interrupt(how: Interruption): void;
  /** While this is false, results would be lost anyway, so shutdown does not wait for them. */
  canRecord?(): boolean;
}

/**
 * Attempts get `grace` milliseconds to end, are then told to stop, and are abandoned if they ignore that. Resolves when
 * the work has drained, or when the abandoned attempts have had time to be recorded.
 */
export async function drainAttempts(work: WorkInFlight, grace: number, time: Time = MACHINE_TIME): Promise<void> {
  const waitAtMost = (milliseconds: number) =>
    new Promise<void>((resolve) => {
      const cancel = time.setTimeout(resolve, work.canRecord?.() === false ? 0 : milliseconds);
      const done = () => (cancel(), resolve());
      work.drained.then(done, done);
    });
  await waitAtMost(grace);
  work.interrupt('stop');
  await waitAtMost(GRACE_PERIOD);
  work.interrupt('abandon');
  await waitAtMost(GRACE_PERIOD);
}
