import type { AttemptFailure } from '../../../core/attempts.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import type { Problem } from '../../../core/problem.ts';
import type { Gate } from '../../../steps/dependencies.ts';
import type { DrivenRun, Driver } from './driver.ts';

export interface Turn {
  alone: boolean;
  /** Called when the attempt is over. */
  end(failure?: AttemptFailure): void;
}

interface Waiter {
  driver: Driver;
  policy: StepPolicy;
  /** It was in flight at several crashes in a row. */
  suspect: boolean;
  admit(turn: Turn): void;
  refuse(error: Problem): void;
}

const NOT_MADE: AttemptFailure = { how: 'stopped', error: { type: '', status: 0 } };

function gateOf({ runtime, virtualTime, clock }: DrivenRun, name: string): Gate {
  return (virtualTime || clock.skipped > 0 ? runtime.virtualDependencies : runtime.dependencies).gate(name);
}

/** Waits at the dependency's gate, and then for any step that is running alone. Returns the way to stop waiting. */
export function awaitTurn(run: DrivenRun, waiter: Waiter): () => void {
  const { driver, policy, suspect } = waiter;
  const { isolation } = run.runtime;
  let giveUp: (() => void) | undefined;

  function pastGate(leaveGate?: (failure?: AttemptFailure) => void): void {
    let admitted = false;
    const stopWaiting = isolation.enter({
      suspect,
      admit(alone, leave) {
        admitted = true;
        run.waitingOnOthers.delete(driver);
        waiter.admit({ alone, end: (failure) => (leave(), leaveGate?.(failure)) });
      },
    });
    giveUp = () => {
      if (admitted) return;
      stopWaiting();
      leaveGate?.(NOT_MADE);
    };
  }

  const { dependency, failFast = false } = policy;
  run.waitingOnOthers.set(driver, dependency?.name);
  const leaveLine = !dependency
    ? void pastGate()
    : gateOf(run, dependency.name).join({
        dependency,
        failFast,
        now: () => run.clock.now(),
        wakeAt(time, callback) {
          run.watchedLines.add(dependency.name);
          run.reconsider();
          const cancel = run.clock.at(time, callback);
          return () => (cancel(), void run.watchedLines.delete(dependency.name));
        },
        admit: pastGate,
        refuse: (error) => waiter.refuse(error),
      });
  return () => {
    leaveLine?.();
    giveUp?.();
    run.waitingOnOthers.delete(driver);
  };
}
