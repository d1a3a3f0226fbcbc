import { ApplicationFailure, workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';
import { TASK_LOST } from '../wire/failures.ts';

// The server fails a workflow task during which over 2 MB, or over 100 events, arrive, and schedules another. If a local
// activity is running, the SDK keeps what the failed task did and delivers those events afterwards. A replay delivers
// them first, and so would not match the history. Failing the new task too makes the SDK start again from the history.

/** After this share of a workflow task's timeout, the SDK completes a task that still waits for a local activity. */
const HEARTBEAT_AFTER = 0.8;

/** The SDK calls this once for each workflow execution. */
export function interceptors(): WorkflowInterceptors {
  /** The sequence numbers of the local activities that are running. */
  const running = new Set<number>();
  /** The workflow task of the last activation, unless that was replayed. The history's length identifies a task. */
  let task: { id: number; startedAt: number } | undefined;

  function failIfTaskWasLost(): void {
    const { historyLength: id, taskTimeoutMs, unsafe } = workflowInfo();
    if (id === task?.id) return;
    if (task && running.size > 0 && Date.now() - task.startedAt < taskTimeoutMs * HEARTBEAT_AFTER) {
      // Thrown here, outside the workflow's function, it fails only the task.
      throw ApplicationFailure.create({
        type: TASK_LOST,
        message: 'the server gave up the last workflow task, so its work is done again',
      });
    }
    task = unsafe.isReplaying ? undefined : { id, startedAt: Date.now() };
  }

  return {
    internals: [
      {
        activate(input, next) {
          failIfTaskWasLost();
          for (const { resolveActivity } of input.activation.jobs ?? [])
            if (resolveActivity) running.delete(resolveActivity.seq!);
          next(input);
        },
        concludeActivation(input, next) {
          for (const { scheduleLocalActivity } of input.commands)
            if (scheduleLocalActivity) running.add(scheduleLocalActivity.seq!);
          return next(input);
        },
      },
    ],
  };
}
