import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../core/engine-error.ts';
import { isFinished, type RunStatus } from '../../core/status.ts';
import { readCloseResult } from './client/close-result.ts';
import { type DescribedRun, find, isAtRest, summaryOf } from './client/describe.ts';
import { checkKey } from './client/messages.ts';
import type { HostContext } from './context.ts';
import type { ServerCalls } from './server-calls.ts';
import type { WorkerManager } from './worker-manager.ts';

/** The server reports a run's end through a long poll, but has to be polled to see whether the run is blocked. */
const POLL_EVERY = 500;

function statusIfStopped(
  { setup, blocked }: HostContext,
  found: DescribedRun,
  first: DescribedRun,
): RunStatus | undefined {
  const { id, bug, open } = found;
  const { status } = summaryOf(found);
  if (!bug) return (isFinished(status) || status === 'blocked') && isAtRest(found) ? status : undefined;
  // This worker may have corrected code, so a bug counts only once this worker has met it, or the task has failed
  // again.
  if (bug.step) return setup.steps.find(bug.step) ? undefined : status;
  const attemptBefore = first.bug ? (first.open!.pendingWorkflowTask?.attempt ?? 0) : -1;
  return blocked.has(id) || open!.pendingWorkflowTask!.attempt! > attemptBefore + 1 ? status : undefined;
}

/** Works on the run's task queue until the run has finished or is blocked. */
export async function carryOn(
  host: HostContext,
  calls: ServerCalls,
  workers: WorkerManager,
  id: string,
): Promise<RunStatus> {
  const { server, options } = host;
  const first = await calls.ask(() => find(server, id));
  await calls.ask(() => checkKey(server, first));
  const { status } = summaryOf(first);
  if (isFinished(status) && isAtRest(first)) return status;
  const { taskQueue } = first.open!.workflowExecutionInfo!;
  if (taskQueue && taskQueue !== options.taskQueue)
    throw new EngineError(
      'conflict',
      `the run ${JSON.stringify(id)} is on the task queue ${taskQueue}, not ${options.taskQueue}`,
    );
  await workers.work();

  const watch = new AbortController();
  let wake = () => {};
  calls
    .until(() => readCloseResult(server, id, true), watch.signal)
    .then(
      () => wake(),
      () => {},
    );
  try {
    return await calls.until(async () => {
      const woken = new Promise<void>((resolve) => (wake = resolve));
      const stopped = statusIfStopped(host, await find(server, id), first);
      if (!stopped) await Promise.race([woken, sleep(POLL_EVERY)]);
      return stopped;
    });
  } finally {
    watch.abort();
  }
}
