import { stringifyJson } from '../../../core/json-text.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import { sameType, standardName, standardType } from '../../../core/problem.ts';
import { nearest } from '../../../core/suggest.ts';
import type { Path } from '../../../dsl/diagnostic.ts';
import type { Node } from '../../../jq/syntax/ast.ts';
import { contains, expressionsIn, fieldOf, isVariable } from './expressions.ts';
import { at, type HandlerNode, mapAt, resolve, type TaskNode } from './tree.ts';
import { catchesAll, type FileCheck, isConditional, type WorkflowAnalysis } from './workflow.ts';

const STANDARD = [
  'configuration',
  'validation',
  'expression',
  'authentication',
  'authorization',
  'timeout',
  'communication',
  'runtime',
];
const STANDARD_HOST = /^https?:\/\/(www\.)?(serverlessworkflow\.io|open-workflow-specification\.org)\//;

const lastPart = (type: string) => type.split('/').findLast(Boolean) ?? '';

export function raisedBy({ tree }: WorkflowAnalysis, task: TaskNode): { error: JsonObject; path: Path } | undefined {
  if (!('raise' in task.written)) return undefined;
  const [error, path] = resolve(tree, 'errors', at(task.written, 'raise', 'error'), [...task.path, 'raise', 'error']);
  return { error, path };
}

/** The names of all the fields and variables in a part of the file, and some words besides. */
const namesIn = (value: Json) => new Set(stringifyJson(value).match(/(?<=[.$])\w+/g));

export const swallowedErrors: FileCheck = function* ({ tree, handlers }) {
  const { source } = tree;
  const accumulates = !('document' in source) || at(source, 'document', 'metadata', 'dataFlow') === 'accumulate';
  const read = namesIn(source);
  for (const [task, handler] of handlers) {
    const { written, list, path } = handler;
    const name = written.as as string | undefined;
    const isKept = accumulates && name !== undefined;
    if (!catchesAll(handler) || written.rethrow || (isKept && read.has(name))) continue;
    if ('retry' in written && !isKept && !['do', 'then', 'export'].some((key) => key in written)) continue;
    if (list.tasks.length === 0 && !written.export && (written.then ?? 'continue') === 'continue')
      yield {
        rule: 'swallowed-error',
        task,
        path,
        message: `${task.name} catches every error and does nothing about it`,
      };
    else if (!namesIn(written).has(name ?? 'error') && !list.tasks.some((inner) => 'raise' in inner.written))
      yield { rule: 'unread-error', task, path, message: `${task.name} catches every error and never looks at it` };
  }
};

const covers = (earlier: HandlerNode, later: HandlerNode) =>
  !isConditional(earlier.written) &&
  Object.entries(earlier.filter).every(([key, value]) =>
    key === 'type'
      ? sameType(value as string, (later.filter.type as string | undefined) ?? '')
      : later.filter[key] === value,
  );

export const shadowedHandlers: FileCheck = function* ({ tree }) {
  for (const task of tree.tasks) {
    for (const [index, handler] of task.handlers.entries()) {
      const first = task.handlers.findIndex((earlier) => earlier === handler || covers(earlier, handler));
      const message = `handler ${first + 1} of ${task.name} takes every error that handler ${index + 1} would`;
      if (first < index) yield { rule: 'shadowed-handler', task, path: handler.path, message };
    }
  }
};

/**
 * Matches a read of the error's `title` or `detail`. A field of the same name in its `data` may be a code, and is
 * allowed.
 */
const readsText = (name: string) => (node: Node) =>
  node.kind === 'index' &&
  (fieldOf(node) === 'detail' || fieldOf(node) === 'title') &&
  (node.target.kind === 'identity' || isVariable(node.target, name));

export const filters: FileCheck = function* (workflow) {
  const raised = new Set(workflow.tree.tasks.map((task) => raisedBy(workflow, task)?.error.type));
  for (const [task, { written, filter, filterPath, path }] of workflow.handlers) {
    const conditions = ['when', 'exceptWhen'].flatMap((key) => [...expressionsIn(written[key], [...path, key], true)]);
    const byText = [
      ...['title', 'detail'].filter((key) => key in filter).map((key) => [...filterPath, key]),
      ...conditions
        .filter(({ root }) => contains(root, readsText((written.as as string | undefined) ?? 'error')))
        .map((one) => one.path),
    ];
    for (const where of byText)
      yield {
        rule: 'error-matched-by-text',
        task,
        path: where,
        message: `${task.name} tells errors apart by their text`,
      };

    const { type } = filter;
    if (typeof type !== 'string' || standardName(type) || raised.has(type)) continue;
    if (!STANDARD.includes(type) && !STANDARD_HOST.test(type)) continue;
    const meant = nearest(lastPart(type), STANDARD);
    const hint = meant ? `. Did you mean ${standardType(meant as 'runtime')}?` : '';
    yield {
      rule: 'unknown-error-type',
      task,
      path: [...filterPath, 'type'],
      message: `${JSON.stringify(type)} is not a standard type${hint}`,
    };
  }
};

/** Whether the expression can only give a constant, or the type of a caught error. */
function isFixed(node: Node, caught: Set<Json | undefined>): boolean {
  if (node.kind === 'if') return isFixed(node.then, caught) && isFixed(node.otherwise, caught);
  if (node.kind === 'alternative' || node.kind === 'binary')
    return isFixed(node.left, caught) && isFixed(node.right, caught);
  if (fieldOf(node) !== 'type') return node.kind === 'literal';
  return contains(node, (inner) => caught.has(inner.kind === 'variable' ? inner.name : (fieldOf(inner) ?? null)));
}

export const raisedTypes: FileCheck = function* (workflow) {
  const caught = new Set(workflow.handlers.map(([, { written }]) => written.as ?? 'error'));
  const declared = Object.entries(mapAt(workflow.tree.source, 'use', 'errors'));
  const errors = [
    ...workflow.tree.tasks.flatMap((task) => {
      const raised = typeof at(task.written, 'raise', 'error') === 'string' ? undefined : raisedBy(workflow, task);
      return raised ? [{ ...raised, name: task.name, task }] : [];
    }),
    ...declared.map(([name, error]) => ({ name, error: mapAt(error), path: ['use', 'errors', name], task: undefined })),
  ];
  for (const { name, error, task, path: where } of errors) {
    const type = error.type as string;
    const path = [...where, 'type'];
    const [expression] = expressionsIn(type, path);
    if (expression && !isFixed(expression.root, caught))
      yield { rule: 'data-in-error-type', task, path, message: `the type of ${name} is built from data` };
    else if (!standardName(type) && STANDARD.includes(lastPart(type)))
      yield {
        rule: 'custom-error-type',
        task,
        path,
        message: `${name} has its own type for a ${lastPart(type)} error`,
      };
  }
};
