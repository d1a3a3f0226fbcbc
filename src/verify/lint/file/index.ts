import { LineCounter, Parser } from 'yaml';
import { stringifyJson } from '../../../core/json-text.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { Path } from '../../../dsl/diagnostic.ts';
import { readWorkflow } from '../../../dsl/read/index.ts';
import { parseFile } from '../../../dsl/read/parse.ts';
import type { StepRegistry } from '../../../steps/registry.ts';
import type { Hit, Ignore, Inspection } from '../finding.ts';
import { type Comment, ignoresIn } from '../ignores.ts';
import { defaultsOf } from '../policies.ts';
import { filters, raisedTypes, shadowedHandlers, swallowedErrors } from './check-errors.ts';
import { hastyReconcilers } from './check-reconcilers.ts';
import {
  catchRetries,
  idempotencyKeys,
  repeatsByHandler,
  retriedBodies,
  retryByJump,
  stepRetries,
} from './check-retries.ts';
import { secretsInData, unreachableTasks } from './check-tasks.ts';
import {
  bugFaultsRun,
  effectWithoutUndo,
  endWithUndos,
  plainEnds,
  recurringUndos,
  undoByHand,
  undoTiming,
} from './check-undos.ts';
import { stepTimeouts, waits } from './check-waits.ts';
import { at, treeOf } from './tree.ts';
import { WorkflowAnalysis } from './workflow.ts';

const CHECKS = [
  ...[effectWithoutUndo, endWithUndos, plainEnds, recurringUndos, undoTiming, undoByHand, bugFaultsRun],
  ...[stepRetries, catchRetries, retriedBodies, retryByJump, repeatsByHandler, idempotencyKeys],
  ...[swallowedErrors, shadowedHandlers, filters, raisedTypes],
  ...[hastyReconcilers, waits, stepTimeouts, secretsInData, unreachableTasks],
];

/** Finds comments with the YAML parser, since a `#` inside a string starts no comment. */
function commentsIn(text: string): Comment[] {
  const lines = new LineCounter();
  const comments: Comment[] = [];
  function visit(token: unknown): void {
    if (typeof token !== 'object' || token === null) return;
    const { type, offset, source } = token as { type?: string; offset: number; source: string };
    if (type !== 'comment') return Object.values(token).forEach(visit);
    const { line, col } = lines.linePos(offset);
    comments.push({ line, column: col, text: source.replace(/^#+/, '') });
  }
  visit([...new Parser(lines.addNewLine).parse(text)]);
  return comments;
}

/** Checks a workflow file. Throws a DefinitionError if it is not valid. */
export function inspect(written: string, file: string, steps?: StepRegistry): Inspection {
  const text = written.replace(/\r\n?/g, '\n');
  const { remarks, wanted } = readWorkflow(text, { file, steps: steps?.names });
  const parsed = parseFile(text, file);
  const workflow = new WorkflowAnalysis(treeOf(parsed.value as JsonObject, file), defaultsOf(steps));
  const positionOf = (path: Path) => {
    const { line, column } = parsed.locate({ path, atKey: true, severity: 'warning', message: '' });
    return { line, column };
  };

  const hits = CHECKS.flatMap((check) => [...check(workflow)]).map(({ task, path = task!.path, ...issue }): Hit => ({
    ...issue,
    ...positionOf(path),
    task: task?.pointer,
    anchor: task && positionOf(task.path).line,
  }));
  for (const { severity, message, line, column } of remarks)
    if (severity === 'warning') hits.push({ rule: 'doubtful-definition', message, line, column });

  // JSON has no comments.
  const inMetadata = workflow.tree.tasks.flatMap(({ written: task, path }): Ignore[] => {
    const rules = at(task, 'metadata', 'lintIgnore');
    if (rules === undefined) return [];
    const names = [rules].flat().map((name) => (typeof name === 'string' ? name : stringifyJson(name)));
    return [{ ...positionOf([...path, 'metadata', 'lintIgnore']), target: positionOf(path).line, rules: names }];
  });
  const inComments = text.includes('lint-ignore') ? ignoresIn(commentsIn(text), text.split('\n')) : [];
  const unread = wanted
    .filter(({ kind }) => kind === 'function')
    .map(({ url }) => ({ file, message: `the function at ${url} was not read, and counts as one step` }));
  return { hits, ignores: [...inComments, ...inMetadata], unread };
}
