import { patched, workflowInfo } from '@temporalio/workflow';
import type { InputQueue } from './input-queue.ts';
import type { SystemActivityRunner } from './system-activities.ts';

// An activity or a child that is cancelled in the workflow task that started it never reaches the server. The SDK reports
// that cancel by itself, ahead of any local activity's result. A replay may get the two together, and would then issue
// its commands in another order. So the run hears of such a cancel only when no local activity is under way.

export interface TurnDependencies {
  queue: Pick<InputQueue, 'until'>;
  system: Pick<SystemActivityRunner, 'isBusy'>;
}

/** Resolves when the run may hear of a cancel. */
export type Turn = () => Promise<void>;

/** `task` is the history's length when the activity or the child was started. */
export const isUnsent = (task: number): boolean => task === workflowInfo().historyLength;

/** Call this when cancelling. It gives nothing if there is no need to wait, or if an old history did not. */
export function turnAfterCancel(task: number, { queue, system }: TurnDependencies): Turn | undefined {
  return isUnsent(task) && patched('unwind:unsent-waits') ? () => queue.until(() => !system.isBusy) : undefined;
}
