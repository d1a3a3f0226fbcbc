import type { ProtoFailure } from '@temporalio/common';
import type { Problem } from '../../../core/problem.ts';
import { describeBug } from '../../journal/bugs.ts';
import { ReplayMismatch } from '../../replay/matcher.ts';
import { problemOf, TASK_LOST, textOf } from '../wire/failures.ts';
import { recordOf } from './pending.ts';
import type { Description, ExecutionId, Server } from './server.ts';

export interface Bug {
  error: Problem;
  stack?: string;
  /** Set if the bug is a missing step: the name of the step that the last worker did not have. */
  step?: string;
}

/**
 * Of Temporal's `WorkflowTaskFailedCause`: an event that arrived as the task ended, a task closed by force, and a
 * reset.
 */
const NO_FAULT_OF_THE_CODE = new Set([1, 17, 18, 21]);
const NON_DETERMINISTIC = 24;
/**
 * Only a workflow task's first failure is recorded, and that may have been a lost worker. From this attempt on, a task
 * counts as a bug even with no recorded cause.
 */
const SUSPICIOUS_ATTEMPT = 4;

/** The SDK's message for a replay goes on with a dump of the failure's other fields. */
export const mismatchIn = (message: string): ReplayMismatch =>
  new ReplayMismatch(message.replace(/^.*?Nondeterminism error: /s, '').replace(/", source: ".*/s, ''));

export const errorLike = (thrown: Pick<Error, 'name' | 'message' | 'stack'>): Error =>
  Object.assign(new Error(), thrown);

function bugIn(failure: ProtoFailure, isMismatch: boolean): Bug {
  const { message = '', stack: printed } = textOf(failure);
  // Node prefixes the stack of an error from the sandbox with the source line that threw it.
  const stack = printed?.replace(/^.*\n.*\n\s*\^+\n\n/, '');
  if (isMismatch) return describeBug(mismatchIn(message));
  if (failure.applicationFailureInfo?.details) return { error: problemOf(failure) };
  const name = /^\w+(?=:)/.exec(stack ?? '')?.[0] ?? 'Error';
  return describeBug(errorLike({ name, message, stack }));
}

async function failingTask(server: Server, description: Description): Promise<Bug | undefined> {
  const attempt = description.pendingWorkflowTask?.attempt ?? 0;
  if (attempt < 2) return undefined;
  const execution = description.workflowExecutionInfo!.execution as ExecutionId;
  for await (const event of server.history(execution, { newestFirst: true, pageSize: 20 })) {
    const { failure, cause } = event.workflowTaskFailedEventAttributes ?? {};
    if (event.workflowTaskCompletedEventAttributes) break;
    if (!failure || NO_FAULT_OF_THE_CODE.has(Number(cause)) || failure.applicationFailureInfo?.type === TASK_LOST)
      continue;
    await server.decode(failure);
    return bugIn(failure, Number(cause) === NON_DETERMINISTIC);
  }
  const unexplained = new Error("its workflow task keeps failing or timing out: see the workers' logs");
  return attempt >= SUSPICIOUS_ATTEMPT ? { error: describeBug(unexplained).error } : undefined;
}

/** What keeps an open workflow waiting for corrected code. */
export async function findBug(server: Server, description: Description): Promise<Bug | undefined> {
  for (const activity of description.pendingActivities ?? []) {
    const missing = recordOf(activity)?.missing;
    if (missing) return missing;
  }
  return failingTask(server, description);
}
