import { stringifyJson } from '../../../core/json-text.ts';
import type { JsonObject } from '../../../core/json.ts';
import { sameType, shortType, standardName } from '../../../core/problem.ts';
import type { Path } from '../../../dsl/diagnostic.ts';
import { isPermanentStatus, mayLeaveEffect } from '../policies.ts';
import { contains, expressionsIn } from './expressions.ts';
import { raisedBy } from './check-errors.ts';
import { failuresAfter } from './failures.ts';
import { at, type HandlerNode, isBuiltIn, isInUndo, lineage, mapAt, type TaskNode, within } from './tree.ts';
import { type FileCheck, type FileIssue, isConditional, isStep, type WorkflowAnalysis } from './workflow.ts';

const PERMANENT_TYPES = ['configuration', 'validation', 'expression', 'authentication', 'authorization'];

function* checkLimits(
  workflow: WorkflowAnalysis,
  task: TaskNode,
  retry: JsonObject,
  path: Path,
  isTimed: boolean,
): Generator<FileIssue> {
  const byCount = at(retry, 'limit', 'attempt', 'count') !== undefined;
  const byTime = at(retry, 'limit', 'duration') !== undefined;
  const issue = (rule: FileIssue['rule'], what: string) => ({ rule, task, path, message: `${task.name} ${what}` });
  if (!retry.backoff || at(retry, 'backoff', 'constant'))
    yield issue('retry-without-backoff', 'is retried at a constant delay');
  if (isInUndo(task)) {
    if (byCount || byTime) yield issue('bounded-undo-retry', 'is part of an undo, and its retries have a limit');
  } else if (!byTime && !isTimed && !workflow.isPastCommit(task)) {
    yield byCount
      ? issue('retry-by-count', 'is retried a number of times, with no limit of time')
      : issue('unbounded-retry', 'is retried with no limit of count or time');
  }
}

export const stepRetries: FileCheck = function* (workflow) {
  for (const step of workflow.steps) {
    const given = workflow.settingOf(step, 'retry');
    const { retry, totalTimeout } = workflow.defaultsOf(step);
    const isTimed = totalTimeout !== undefined || workflow.hasDeadline(step);
    const isLimited = !given && (retry?.retries ?? retry?.within) !== undefined;
    const byDefault = `by the default policy of ${stringifyJson(step.written.call)}`;
    if (given) yield* checkLimits(workflow, given.task, given.value, given.path, isTimed);
    if (isInUndo(step)) {
      const timed = workflow.deadlineOver(step);
      const rule = 'bounded-undo-retry';
      if (timed)
        yield {
          rule,
          task: timed,
          path: [...timed.path, 'timeout'],
          message: `${timed.name} is part of an undo, and gives up at its deadline`,
        };
      else if (isTimed || isLimited)
        yield { rule, task: step, message: `${step.name} is part of an undo, and gives up ${byDefault}` };
    } else if (!given && retry && !isLimited && !isTimed && !workflow.isPastCommit(step)) {
      yield { rule: 'unbounded-retry', task: step, message: `${step.name} is retried without limit, ${byDefault}` };
    }
  }
};

/** The permanent errors that a handler's filter lets through, in words. */
function permanentAmong(workflow: WorkflowAnalysis, task: TaskNode, { filter }: HandlerNode): string | undefined {
  const { type, status } = filter;
  const body = [...within(task.inner[0]!)];
  const raised = body.flatMap((inner) => raisedBy(workflow, inner) ?? []).map(({ error }) => error);
  const matches = (error: JsonObject) =>
    (typeof type !== 'string' || sameType(type, error.type as string)) &&
    (status === undefined || status === error.status);
  const declared =
    type === undefined ? [] : Object.values(mapAt(workflow.tree.source, 'use', 'errors')).map((error) => mapAt(error));
  const marked = [...raised, ...declared].find((error) => error.retryable === false && matches(error));
  if (marked) return `${shortType(marked.type as string)}, which is marked as not retryable`;
  // The body raises it in order to be run again: this is a poll.
  if (Object.keys(filter).length > 0 && raised.some(matches)) return undefined;
  if (status !== undefined) return isPermanentStatus(status) ? `status ${stringifyJson(status)}` : undefined;
  const name = typeof type === 'string' ? standardName(type) : undefined;
  if (name && PERMANENT_TYPES.includes(name)) return `${name} errors`;
  if (name === 'communication') return 'every communication error, refusals such as 400 and 402 among them';
  return Object.keys(filter).length === 0 && body.some(isStep) ? 'every error, permanent ones too' : undefined;
}

export const catchRetries: FileCheck = function* (workflow) {
  for (const [task, handler] of workflow.handlers) {
    if (!('retry' in handler.written)) continue;
    const retry = workflow.named('retry', handler.written.retry);
    const path = [...handler.path, 'retry'];
    yield* checkLimits(workflow, task, retry, path, workflow.hasDeadline(task));
    const permanent =
      !isConditional(handler.written) && !isConditional(retry) && permanentAmong(workflow, task, handler);
    if (permanent) yield { rule: 'retry-of-permanent', task, path, message: `${task.name} retries ${permanent}` };
  }
};

export const retriedBodies: FileCheck = function* (workflow) {
  for (const { name, handlers, inner } of workflow.tree.tasks) {
    if (!handlers.some(({ written }) => 'retry' in written)) continue;
    const failureAfter = failuresAfter(workflow, inner[0]!);
    for (const task of within(inner[0]!)) {
      const failing = workflow.isEffect(task) && failureAfter(task);
      const culprit = failing === task ? 'a later pass' : failing && failing.name;
      if (culprit)
        yield {
          rule: 'effect-in-retried-try',
          task,
          message: `${task.name} is called again when ${culprit} fails and ${name} is retried`,
        };
      const raised = raisedBy(workflow, task)?.error;
      if (
        raised &&
        !raised.benign &&
        raised.retryable !== false &&
        handlers.some(({ written, filter }) => 'retry' in written && filter.type === raised.type)
      )
        yield { rule: 'poll-not-benign', task, message: `${task.name} raises an error only to have ${name} retried` };
    }
  }
};

export const retryByJump: FileCheck = function* (workflow) {
  for (const [task, { written, path }] of workflow.handlers) {
    if (workflow.flow.target(task.list, written.then) !== task) continue;
    const hasEffect = [...within(task.inner[0]!)].some(
      (inner) => workflow.isEffect(inner) && !at(inner.written, 'idempotency', 'key'),
    );
    if (hasEffect || !(isConditional(written) || 'if' in task.written || workflow.hasDeadline(task)))
      yield {
        rule: 'retry-by-jump',
        task,
        path: [...path, 'then'],
        message: `the handler of ${task.name} starts it again with \`then\``,
      };
  }
};

/** What a task calls. Requests of one built-in kind are the same only if they are made in the same way. */
const calleeOf = ({ written }: TaskNode) =>
  stringifyJson(
    isBuiltIn(written.call as string) ? [written.call, written.with ?? null] : (written.call ?? written.run),
  );

export const repeatsByHandler: FileCheck = function* (workflow) {
  for (const [task, { filter, written, list }] of workflow.handlers) {
    const { type, status } = filter;
    if (isConditional(written) || isPermanentStatus(status) || (typeof type === 'string' && !mayLeaveEffect(type)))
      continue;
    const body = [...within(task.inner[0]!)];
    // The `try` undoes its body before the handler runs, but only by an undo that is registered by then.
    const isUndone = (step: TaskNode) =>
      lineage(step).some((outer) => body.includes(outer) && at(outer.written, 'undo', 'after') === 'attempt');
    const isSafe = (step: TaskNode) =>
      isUndone(step) ||
      ['commit', 'reconcile'].some((key) => workflow.setterOf(step, key)) ||
      workflow.defaultsOf(step).reconciler !== undefined ||
      workflow.needsNoUndo(step);
    const inDoubt = body.filter((step) => workflow.isEffect(step) && !isSafe(step)).map(calleeOf);
    for (const again of within(list)) {
      if (!workflow.isEffect(again) || !inDoubt.includes(calleeOf(again))) continue;
      const message = `${again.name} repeats a call of ${task.name} under a new key, after an error that may have left its effect`;
      yield { rule: 'effect-repeated', task: again, message };
    }
  }
};

export const idempotencyKeys: FileCheck = function* ({ tree }) {
  for (const task of tree.tasks) {
    const headers = Object.keys(mapAt(task.written, 'with', 'headers')).filter((name) =>
      /^idempotency-key$/i.test(name),
    );
    for (const keys of [['idempotency', 'key'], ...headers.map((name) => ['with', 'headers', name])]) {
      const written = at(task.written, ...keys);
      if (written === undefined) continue;
      const path = [...task.path, ...keys];
      const [expression] = expressionsIn(written, path, keys[0] === 'idempotency');
      const issue = (what: string): FileIssue => ({
        rule: 'bad-idempotency-key',
        task,
        path,
        message: `the key of ${task.name} ${what}`,
      });
      if (!expression || expression.root.kind === 'literal') yield issue('is the same in every run');
      else if (contains(expression.root, (node) => node.kind === 'call' && node.name === 'now'))
        yield issue('is built from the time');
    }
  }
};
