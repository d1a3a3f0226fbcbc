import type { StepPolicy } from '../../../core/policy.ts';
import { acquirePermit, type PermitRequest, type PermitWait } from '../../shared/permits.ts';
import type { WaiterClock } from '../../shared/wait-queue.ts';
import type { DrivenRun, Driver } from './driver.ts';
import type { StoredQueue } from './stored-queue.ts';

const isVirtual = ({ virtualTime, clock }: DrivenRun) => virtualTime || clock.skipped > 0;

/** Which stored wait queue a step with this policy belongs in. */
export function queueOf(run: DrivenRun, { dependency, failFast = false }: StepPolicy): StoredQueue | undefined {
  return dependency && { dependency: dependency.name, isVirtual: isVirtual(run), failFast };
}

/** Waits for a permit, and keeps the run informed of the wait. The caller cancels the wait even when it is over. */
export function waitForPermit(
  run: DrivenRun,
  driver: Driver,
  request: PermitRequest,
  since: number,
  onQueued: () => void,
): PermitWait {
  const { isolation, waitQueues, virtualWaitQueues } = run.runtime;
  const dependency = request.policy.dependency?.name;
  const clock: WaiterClock = {
    now: () => run.clock.now(),
    at(time, callback) {
      run.watchedQueues.add(dependency!);
      run.reconsider();
      const cancel = run.clock.at(time, callback);
      return () => (cancel(), void run.watchedQueues.delete(dependency!));
    },
  };
  run.waitingOnOthers.set(driver, dependency);
  const sources = { isolation, waitQueues: isVirtual(run) ? virtualWaitQueues : waitQueues };
  const wait = acquirePermit(sources, request, { since, clock, onQueued });
  return { ...wait, cancel: () => (wait.cancel(), void run.waitingOnOthers.delete(driver)) };
}
