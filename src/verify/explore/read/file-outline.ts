import type { FailureOptions } from '../../../core/failure.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import { parseFile } from '../../../dsl/read/parse.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { inputPathsOf } from '../../../jq/syntax/reads.ts';
import { givingUpIn, isAfterTheWork, isOnTheWayOut } from '../../lint/file/exits.ts';
import { expressionsIn as parsedIn } from '../../lint/file/expressions.ts';
import { recurrenceIn } from '../../lint/file/periods.ts';
import {
  at,
  type HandlerNode,
  isInUndo,
  lineage,
  mapAt,
  resolve,
  type TaskNode,
  treeOf,
  within,
} from '../../lint/file/tree.ts';
import { isConditional, WorkflowAnalysis } from '../../lint/file/workflow.ts';
import type { Defaults } from '../../lint/policies.ts';
import { earlyEndOf, keyOf, plainEndOf } from './file-endings.ts';
import { errorsNamedIn, excusedLines, type Outline } from './outline.ts';

const EXPRESSION_KEYS = ['if', 'when', 'while', 'until', 'in', 'as', 'from'];

/**
 * The file's expressions, each as `key: expression`. A handler's conditions are left out, since they read an error and
 * not the data.
 */
function expressionsIn(value: Json | undefined, key = '', inCatch = false): string[] {
  if (typeof value === 'string') {
    const isExpression = value.includes('{') || EXPRESSION_KEYS.includes(key);
    return isExpression && !(inCatch && /^(when|exceptWhen)$/.test(key)) ? [`${key}: ${value}`] : [];
  }
  if (typeof value !== 'object' || value === null) return [];
  const isHandler = key === 'catch' || key === 'retry' || (inCatch && key !== 'do');
  return Object.entries(value).flatMap(([inner, item]) => expressionsIn(item, inner, isHandler));
}

function errorsFor({ filter, written }: HandlerNode): FailureOptions[] {
  const conditions = [written.when, written.exceptWhen, at(written, 'retry', 'when')];
  const named = errorsNamedIn(conditions.filter((text) => typeof text === 'string').join('\n'));
  // One condition may ask for a type and a status together.
  const together = named.reduce((all, error) => ({ ...error, ...all }), {});
  return [{}, ...named, together].map((error) => ({ ...error, ...filter }));
}

function filtersOf(written: JsonObject | undefined): Json[] {
  const to = at(written, 'listen', 'to');
  const filters = [to, at(to, 'until')].flatMap((how) => ['one', 'any', 'all'].flatMap((key) => at(how, key) ?? []));
  return filters.length > 0 ? filters : [{}];
}

function correlationsIn(filter: Json): [string, string[]][] {
  return Object.entries(mapAt(filter, 'correlate')).flatMap(([name, correlation]) => {
    const [from] = parsedIn(at(correlation, 'from'), [], true);
    const [path] = from ? inputPathsOf(from.root) : [];
    return path ? [[name, path]] : [];
  });
}

/** `text` is what the file holds, and `file` its name in reports. */
export function outlineOfFile(workflow: LoadedWorkflow, defaults: Defaults, file: string, text: string): Outline {
  const parsed = parseFile(text, file);
  const tree = treeOf(parsed.value as JsonObject, file, workflow.pinned!.definition.externalFunctions);
  const tasks = new Map(tree.tasks.map((task) => [task.pointer, task]));
  const lineAt = (path: TaskNode['path']) =>
    parsed.locate({ severity: 'warning', message: '', path, atKey: true }).line;

  // A function appears in the tree once for each call, so it collects the errors of the handlers around every call.
  const errors = new Map<string, FailureOptions[]>();
  for (const task of tree.tasks.filter(({ inner }) => inner.length === 0)) {
    const bodies = lineage(task).filter(({ list }) => list.role === 'inner');
    const handlers = bodies.flatMap(({ list }) => list.owner!.handlers);
    errors.set(task.pointer, [...(errors.get(task.pointer) ?? []), ...handlers.flatMap(errorsFor)]);
  }

  const excused = excusedLines(text, 'effect-without-undo');
  const needsNoUndo = ({ undo, path }: TaskNode) =>
    undo?.tasks.length === 0 || (excused.size > 0 && excused.has(lineAt(path)));
  const isExcused = (task: TaskNode) => !task.inner.length && !isInUndo(task) && lineage(task).some(needsNoUndo);
  const pointersWhere = (holds: (task: TaskNode) => boolean) =>
    new Set(tree.tasks.filter(holds).map(({ pointer }) => pointer));

  const analysis = new WorkflowAnalysis(tree, defaults);
  const accepted = excusedLines(text, 'end-with-undos');
  const mayEnd = new Set(analysis.handlers.map(([task]) => task).filter((task) => isAfterTheWork(analysis, task)));
  const givingUp = givingUpIn(analysis).filter(
    ({ gate, key }) => ![gate.path, [...gate.path, ...key]].some((path) => accepted.has(lineAt(path))),
  );
  // A function's step is on the way out only if all the calls of the function are.
  const ordinary = pointersWhere((task) => !isOnTheWayOut(task));

  return {
    workflow,
    text: expressionsIn(parsed.value).join('\n'),
    // A function's own task is not in the trace. Only the task that calls it is.
    tasks: [...tasks.keys()].filter((pointer) => !/^\/use\/functions\/[^/]*$/.test(pointer)),
    excused: pointersWhere(isExcused),
    onTheWayOut: pointersWhere(({ pointer }) => !ordinary.has(pointer)),
    recurring: pointersWhere(recurrenceIn(analysis)),
    handlers: [...tasks.values()].flatMap((task) =>
      task.handlers.map((handler, index) => ({
        task: task.pointer,
        key: keyOf(task, handler),
        index,
        body: [...within(task.inner[0]!)].map(({ pointer }) => pointer),
        filter: handler.filter,
        isConditional: [handler.written, resolve(tree, 'retries', handler.written.retry, [])[0]].some(isConditional),
      })),
    ),
    inputSchema: at(parsed.value, 'input', 'schema', 'document'),
    startsOnEvents: at(parsed.value, 'schedule', 'on') !== undefined,
    definitionOf: (task) => tasks.get(task)?.written,
    errorsAround: (task) => errors.get(task) ?? [],
    eventsFor: (name) => filtersOf(tasks.get(name)?.written).map((filter) => mapAt(filter, 'with')),
    correlationsOf: (name) => new Map(filtersOf(tasks.get(name)?.written).flatMap(correlationsIn)),
    earlyEnd: (trace) => earlyEndOf(tasks, mayEnd, trace) ?? plainEndOf(givingUp, trace),
    locate({ task, key = [] }) {
      const path = tasks.get(task)?.path;
      return { file, line: lineAt(path ? [...path, ...key] : []) };
    },
  };
}
