import { messageOf } from '../../../core/failure.ts';
import { DefinitionError } from '../../../dsl/diagnostic.ts';
import type { StepRegistry } from '../../../steps/registry.ts';
import type { Hit, Inspection, Position, Unread } from '../finding.ts';
import { defaultsOf } from '../policies.ts';
import type { RuleName } from '../rules.ts';
import { isStepCall } from './calls.ts';
import { nondeterminism, racedReceives, retries, waits } from './check-calls.ts';
import { failures, handlers, thrownErrors } from './check-errors.ts';
import { reconcilers } from './check-reconcilers.ts';
import { repeatedEffects } from './check-repeats.ts';
import { earlyReturns, effectWithoutUndo, undoTiming } from './check-undos.ts';
import { follow } from './follow.ts';
import type { CodeIssue, WorkflowCode } from './module.ts';
import { linesOf, positionOf, Sources } from './sources.ts';
import { around, isCall, nameOf, type Spot, spotsIn, valueAt } from './syntax.ts';

const WORKFLOW_CHECKS = [
  nondeterminism,
  waits,
  retries,
  effectWithoutUndo,
  undoTiming,
  earlyReturns,
  repeatedEffects,
  reconcilers,
];
const MODULE_CHECKS = [racedReceives, handlers, thrownErrors, failures];

/** The rules that apply to a module with no workflow. The others apply to its helpers through their callers. */
const MODULE_RULES: RuleName[] = [
  'receive-in-race',
  'wrapped-failure',
  'data-in-error-type',
  'lost-cause',
  'retry-of-permanent',
];

function parseModule(text: string, file: string): Sources {
  try {
    return new Sources(text, file);
  } catch (error) {
    const { line, column } = (error as { loc?: Position }).loc ?? { line: 1, column: 0 };
    const reason =
      error instanceof RangeError ? 'it is nested too deep' : messageOf(error).replace(/ \(\d+:\d+\)$/, '');
    const message = `the module cannot be read: ${reason}`;
    throw new DefinitionError([
      { severity: 'error', message, file, line, column: column + 1, excerpt: linesOf(text)[line - 1] ?? '' },
    ]);
  }
}

function hitOf({ rule, message, fix, spot, at = spot.node }: CodeIssue, sources: Sources): Hit {
  const { file } = sources.of(at);
  const statement = [spot, ...around(spot)].find(({ node, home }) => home ?? /Statement|Declaration/.test(node.type));
  const anchor = statement && sources.of(statement.node).file === file ? positionOf(statement.node).line : undefined;
  return { rule, message, fix, file, ...positionOf(at), anchor };
}

/** Says which calls could not be checked for want of the steps' policies. */
function uncheckedCalls(workflows: WorkflowCode[], file: string): Unread[] {
  const bare = workflows
    .flatMap(({ sites, defaults }) => (defaults ? [] : sites.filter(isStepCall)))
    .filter(
      ({ step }) => step.name !== '?' && !['undo', 'readOnly', 'commit'].some((key) => valueAt(step.options, key)),
    );
  const names = [...new Set(bare.map(({ step }) => step.name))].join(', ');
  return names
    ? [{ file, message: `without --steps, lint cannot tell whether these steps need an undo: ${names}` }]
    : [];
}

const isWorkflowImport = ({ node }: Spot) =>
  node.type === 'ImportDeclaration' && node.source.value === 'unwind/workflow';

/** Helpers in a module of their own are checked where a workflow calls them. */
function uncalledHelpers(spots: Spot[], file: string): Unread[] {
  const call = spots.find(
    ({ node }) => node.type === 'CallExpression' && /^(run\.)?steps\.\w+$/.test(nameOf(node.callee)),
  );
  const message = 'this module calls steps and holds no workflow: its calls are checked with the workflows that use it';
  return call ? [{ file, ...positionOf(call.node), message }] : [];
}

/** Checks a module of workflows or of steps by its text alone. Throws a DefinitionError for a mistake in its syntax. */
export function inspect(text: string, file: string, steps?: StepRegistry): Inspection {
  const sources = parseModule(text, file);
  const own = spotsIn(sources.root.program);
  const defaults = steps && defaultsOf(steps);
  const workflows = own
    .filter(({ node }) => isCall(node, /^workflow$/))
    .map((spot) => ({ ...follow(sources, spot), sources, defaults }));
  const sites = workflows.flatMap((workflow) => workflow.sites);
  const reached = new Set(sites.map(({ node }) => node));
  const module = {
    spots: [...sites, ...own.filter(({ node }) => !reached.has(node))],
    inWorkflow: new Set<Spot>(sites),
    isWorkflowCode: workflows.length > 0 || own.some(isWorkflowImport),
  };
  const issues = [
    ...workflows.flatMap((workflow) => WORKFLOW_CHECKS.flatMap((check) => [...check(workflow)])),
    ...MODULE_CHECKS.flatMap((check) => [...check(module)]),
  ];
  const unfollowed = workflows
    .flatMap((workflow) => workflow.unfollowed)
    .map(({ node, message }) => ({ file: sources.of(node).file, ...positionOf(node), message }));
  return {
    hits: issues.map((issue) => hitOf(issue, sources)),
    ignores: sources.root.ignores,
    ignoresElsewhere: new Map(sources.all.slice(1).map((source) => [source.file, source.ignores])),
    unread: workflows.length > 0 ? [...unfollowed, ...uncheckedCalls(workflows, file)] : uncalledHelpers(own, file),
    rules: workflows.length > 0 ? undefined : MODULE_RULES,
  };
}
