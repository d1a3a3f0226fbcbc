import { toMilliseconds } from '../../../core/duration.ts';
import type { Json } from '../../../core/json.ts';
import { DEFAULT_ATTEMPT_TIMEOUT } from '../../../core/retry.ts';
import { expressionIn } from '../../../dsl/read/expression-text.ts';
import { at, isBuiltIn, lineage, type TaskNode, within } from './tree.ts';
import type { FileCheck, WorkflowAnalysis } from './workflow.ts';

/** Whether another branch of a competing fork wins once its time is up. */
const racesTimer = (task: TaskNode) =>
  lineage(task).some(
    ({ list }) =>
      at(list.owner?.written, 'fork', 'compete') &&
      list.owner!.inner.some((other) => other !== list && [...within(other)].some(({ written }) => 'wait' in written)),
  );

const limitsAttempts = (workflow: WorkflowAnalysis, task: TaskNode) =>
  lineage(task).some(
    ({ list }) =>
      list.role === 'inner' &&
      list.owner!.handlers.some(({ written }) =>
        at(workflow.named('retry', written.retry), 'limit', 'attempt', 'duration'),
      ),
  );

function waitsForEvents({ written }: TaskNode): boolean {
  const consume = written.call === 'asyncapi' ? at(written, 'with', 'subscription', 'consume') : undefined;
  return 'listen' in written || (consume !== undefined && at(consume, 'for') === undefined);
}

export const waits: FileCheck = function* (workflow) {
  const { tasks, source } = workflow.tree;
  for (const task of tasks) {
    if (!waitsForEvents(task) || workflow.hasDeadline(task) || racesTimer(task) || limitsAttempts(workflow, task))
      continue;
    yield { rule: 'wait-without-deadline', task, message: `${task.name} waits for an event with no deadline` };
  }
  if ('timeout' in source)
    yield { rule: 'uncatchable-deadline', path: ['timeout'], message: 'the whole workflow has a timeout' };
};

export const fixedLength = (duration: Json | undefined) =>
  duration === undefined || (typeof duration === 'string' && expressionIn(duration) !== undefined)
    ? undefined
    : toMilliseconds(duration);

export const stepTimeouts: FileCheck = function* (workflow) {
  for (const task of workflow.steps) {
    const { call, run } = task.written;
    if (at(run, 'workflow')) continue;
    const defaults = workflow.defaultsOf(task);
    const timeout = workflow.settingOf(task, 'timeout')?.value ?? {};
    const attempt =
      timeout.attempt ??
      at(workflow.settingOf(task, 'retry')?.value, 'limit', 'attempt', 'duration') ??
      defaults.attemptTimeout ??
      timeout.after ??
      defaults.totalTimeout;
    const beats = (timeout.heartbeat ?? defaults.heartbeatTimeout) !== undefined;
    if (attempt === undefined && !limitsAttempts(workflow, task))
      yield { rule: 'missing-timeout', task, message: `${task.name} sets no timeout` };
    else if (
      typeof call === 'string' &&
      !isBuiltIn(call) &&
      !beats &&
      (fixedLength(attempt) ?? 0) > DEFAULT_ATTEMPT_TIMEOUT
    )
      yield {
        rule: 'missing-heartbeat',
        task,
        message: `an attempt of ${task.name} may take over 5 minutes, with no heartbeat`,
      };
  }
};
