import { EngineError } from '../../../core/engine-error.ts';
import { keyOf } from '../../../core/keys.ts';
import { chainOf } from '../../../core/problem.ts';
import type { RedriveOptions } from '../../backend.ts';
import type { Entry } from '../../journal/entries.ts';
import { RESET, type ResetRequest } from '../wire/protocol.ts';
import { envelopeOf } from './activity-entries.ts';
import { type DescribedRun, incidentsOf } from './describe.ts';
import { bufferedEntriesIn } from './entries.ts';
import { checkKey } from './messages.ts';
import type { ExecutionId, HistoryEvent, Server } from './server.ts';

const failureIn = (event: HistoryEvent) =>
  event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;

const isWork = (event: HistoryEvent) =>
  Object.entries(event).some(([name, attributes]) => attributes && /^(activityTask|(startC|c)hildWorkflow)/.test(name));

/**
 * Has a run that is blocked past its point of no return try its failed step again, or go on with `result`. The workflow
 * is reset to the task that received the failure. Temporal delivers to that task the signals sent since.
 */
export async function resetToFailedStep(server: Server, found: DescribedRun, options: RedriveOptions) {
  const { id, main, open } = found;
  const blocker = incidentsOf(found).find(({ kind }) => kind === 'past-commit');
  if (!blocker || open !== main)
    throw new EngineError(
      'invalid',
      'a run on Temporal cannot be redriven. A new run has new idempotency keys, so it would make every effect of this one that was not undone a second time, unless the step has a business key. Look at `show`, and take those back by hand before you start one',
    );
  await checkKey(server, found);

  const workflowExecution = main!.workflowExecutionInfo!.execution as ExecutionId;
  const events = await server.allEvents(workflowExecution);
  await server.decode(events);
  const last = events.findLastIndex(isWork);
  const scheduled = events[Number(failureIn(events[last] ?? {})?.scheduledEventId) - 1];
  const request = scheduled && envelopeOf(scheduled)?.request;
  const task = events.slice(last).find((event) => event.workflowTaskCompletedEventAttributes);
  const isCommit = (entry: Entry) => entry.t === 'note' && entry.note.kind === 'committed';
  const committedSince = events.slice(last).some((event) => bufferedEntriesIn(event).some(isCommit));
  // Going back past other work would repeat it, or forget that it was undone or committed.
  if (
    !request ||
    !task ||
    committedSince ||
    !chainOf(blocker.error).some(({ instance }) => instance === request.task)
  ) {
    throw new EngineError(
      'conflict',
      `on Temporal, only the last step that the run ${JSON.stringify(id)} made can be tried again, and that is not what failed it: finish its work by hand, and resolve`,
    );
  }

  const signal: ResetRequest = { id: request.id, execution: workflowExecution.runId!, ...options };
  await server.call(async ({ workflow, workflowService }) => {
    await workflow.getHandle(id, workflowExecution.runId!).signal(RESET, { unwind: 1, ...signal });
    await workflowService.resetWorkflowExecution({
      namespace: server.namespace,
      workflowExecution,
      workflowTaskFinishEventId: task.eventId,
      reason: 'unwind: an operator repaired a step past the point of no return',
      // Of two operators who ask at once, the second must not reset the execution that the first has begun.
      requestId: keyOf(`${workflowExecution.runId}:${Number(task.eventId)}`),
    });
  });
}
