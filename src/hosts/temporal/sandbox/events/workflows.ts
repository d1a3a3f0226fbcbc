import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { executeChild, patched, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { LOCK, type Messages, OUTBOX, REPEATER, ROUTER, scheduledName, TRIGGER } from '../../wire/events.ts';
import { lockWorkflow } from '../lock-workflow.ts';
import { type EventWorkflow, workflowOf } from './event-workflow.ts';
import { outbox } from './outbox.ts';
import { router } from './router.ts';
import { trigger } from './trigger.ts';

/**
 * Starts the runs of one `schedule.after`. It stays open when `after` is removed, so that its count of runs goes on if
 * `after` comes back.
 */
const repeater: EventWorkflow<
  Messages[typeof REPEATER] & { passes: number; endedAt: number },
  Messages[typeof REPEATER]
> = {
  initial: () => ({ workflow: '', after: null, passes: 0, endedAt: 0 }),
  read: (state, message) => Object.assign(state, message),
  dueAt: ({ after, endedAt }) => endedAt + (after ?? Infinity),
  async work(state, system) {
    const name = scheduledName(workflowInfo().taskQueue, state.workflow);
    const workflowId = `${name === state.workflow || patched('unwind:queue-in-ids') ? name : state.workflow}-after-${++state.passes}`;
    try {
      const options = { workflowIdReusePolicy: 'REJECT_DUPLICATE', parentClosePolicy: 'ABANDON' } as const;
      await executeChild(state.workflow, { workflowId, ...options });
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError)
        return void (await system.runRegular('closing', workflowId));
      if (!(error instanceof TemporalFailure)) throw error;
    }
    state.endedAt = Date.now();
  },
};

export const eventWorkflows = {
  [ROUTER]: workflowOf(router),
  [OUTBOX]: workflowOf(outbox),
  [TRIGGER]: workflowOf(trigger),
  [REPEATER]: workflowOf(repeater),
  [LOCK]: workflowOf(lockWorkflow),
};
