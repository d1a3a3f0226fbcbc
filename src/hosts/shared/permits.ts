import type { AttemptFailure } from '../../core/attempts.ts';
import type { StepPolicy } from '../../core/policy.ts';
import type { Problem } from '../../core/problem.ts';
import type { Isolation } from './isolation.ts';
import { NOT_STARTED, type Waiter, type WaitQueues } from './wait-queue.ts';

/** Leave to make one attempt. */
export interface Permit {
  /** No other attempt of this process is in flight, so a crash can be blamed on this one. */
  alone: boolean;
  /** Call it once, when the attempt is over, with the failure if there was one. */
  release(failure?: AttemptFailure): void;
}

/** A step that asks for a permit. One of the two callbacks is called, at once or later, unless the wait is cancelled. */
export interface PermitRequest {
  readonly policy: StepPolicy;
  /** Several of the step's attempts in a row were lost, so the next should run alone. */
  readonly isSuspect: boolean;
  grant(permit: Permit): void;
  /** The dependency is unavailable, and the step's policy is to fail fast. */
  refuse(error: Problem): void;
}

export interface PermitWait {
  /**
   * How many steps are ahead in the dependency's queue, or -1 while the step's slot is being fetched. Undefined if the
   * step is not in that queue, or no longer.
   */
  position(): number | undefined;
  /** Does nothing once the permit has been granted or refused. */
  cancel(): void;
}

export interface PermitSources {
  waitQueues: WaitQueues;
  isolation: Isolation;
}

/** Waits in the queue of the step's dependency, if it has one, and then for any step that is running alone. */
export function acquirePermit(
  { waitQueues, isolation }: PermitSources,
  request: PermitRequest,
  { since, clock, onQueued }: Pick<Waiter, 'since' | 'clock' | 'onQueued'>,
): PermitWait {
  const { dependency, failFast = false } = request.policy;
  let leaveIsolation: (() => void) | undefined;

  function enterIsolation(releaseSlot?: (failure?: AttemptFailure) => void): void {
    let isOver = false;
    const stopWaiting = isolation.enter({
      isSuspect: request.isSuspect,
      admit(alone, leave) {
        isOver = true;
        request.grant({ alone, release: (failure) => (leave(), releaseSlot?.(failure)) });
      },
    });
    if (!isOver) onQueued?.();
    leaveIsolation = () => {
      if (isOver) return;
      isOver = true;
      stopWaiting();
      releaseSlot?.(NOT_STARTED);
    };
  }

  if (!dependency) {
    enterIsolation();
    return { position: () => undefined, cancel: leaveIsolation! };
  }
  const queue = waitQueues.of(dependency.name);
  const refuse = (error: Problem) => request.refuse(error);
  const waiter: Waiter = { dependency, failFast, since, clock, admit: enterIsolation, refuse, onQueued };
  queue.join(waiter);
  return {
    position() {
      if (queue.isAboutToAdmit(waiter)) return -1;
      const position = queue.positionOf(waiter);
      return position < 0 ? undefined : position;
    },
    cancel: () => (queue.leave(waiter), leaveIsolation?.()),
  };
}
