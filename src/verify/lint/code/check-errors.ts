import type { Node } from '@babel/types';
import { isPermanentStatus } from '../policies.ts';
import type { ModuleCheck } from './module.ts';
import { around, failureOptions, isCall, mentions, nameOf, type Spot, valueAt, writtenAt } from './syntax.ts';

const isEmpty = (node: Node | undefined) => node?.type === 'BlockStatement' && node.body.length === 0;

/** The name of the error that the nearest `catch` around it has caught. */
function caughtAt(spot: Spot): string | undefined {
  // A helper does not see the variables of its caller.
  const clause = around(spot).find(({ node, given }) => given ?? node.type === 'CatchClause')?.node;
  return clause?.type === 'CatchClause' && clause.param?.type === 'Identifier' ? clause.param.name : undefined;
}

/** Whether it is in a helper that is called in a `try`, whose `catch` may well expect a plain error. */
function isCaught(spot: Spot): boolean {
  const outer = around(spot);
  const callers = outer.slice(outer.findIndex(({ given }) => given) + 1 || outer.length);
  return callers.some(({ node, parent }) => parent?.node.type === 'TryStatement' && parent.node.block === node);
}

export const handlers: ModuleCheck = function* ({ inWorkflow }) {
  for (const spot of inWorkflow) {
    const { node, parent } = spot;
    const [callback] = isCall(node, /\.catch$/) ? node.arguments : [];
    if (
      (node.type === 'CatchClause' && isEmpty(node.body)) ||
      (callback && 'body' in callback && isEmpty(callback.body))
    )
      yield { rule: 'swallowed-error', spot, message: 'this catches every error and does nothing about it' };

    if (node.type !== 'MemberExpression' || !/^\w+\.(message|detail|title)$/.test(nameOf(node))) continue;
    const use = parent!.node;
    const isTested =
      (use.type === 'BinaryExpression' && use.operator.includes('=')) ||
      isCall(use, /\.test$/) ||
      /\.(includes|startsWith|endsWith|match)$/.test(nameOf(use));
    if (isTested && nameOf(node.object) === caughtAt(spot))
      yield { rule: 'error-matched-by-text', spot, message: `errors are told apart by ${nameOf(node)}` };
  }
};

export const thrownErrors: ModuleCheck = function* ({ spots, inWorkflow }) {
  const knowsFailure = spots.some(({ node }) => node.type === 'ImportSpecifier' && node.local.name === 'Failure');
  for (const spot of spots) {
    const thrown = spot.node.type === 'ThrowStatement' ? spot.node.argument : undefined;
    if (thrown?.type !== 'NewExpression' || nameOf(thrown.callee) !== 'Error') continue;
    const caught = caughtAt(spot);
    // A validator refuses an update with any error.
    const validates = around(spot).some(({ node }) => 'key' in node && nameOf(node.key) === 'validate');
    if (inWorkflow.has(spot)) {
      if (!validates && !isCaught(spot))
        yield { rule: 'untyped-error', spot, message: 'the workflow throws a plain Error' };
    } else if (knowsFailure && caught && mentions(thrown, caught)) {
      yield { rule: 'wrapped-failure', spot, message: `${caught} may be a Failure, and is wrapped in a plain Error` };
    }
  }
};

/** Text that is put together from something other than constants, which are taken to be named in capitals. */
function isBuilt(node: Node): boolean {
  const isData = (part: Node) =>
    isBuilt(part) ||
    !(part.type.endsWith('Literal') || part.type === 'BinaryExpression' || /^[A-Z_]+(\.|$)/.test(nameOf(part)));
  if (node.type === 'TemplateLiteral') return node.expressions.some(isData);
  return node.type === 'BinaryExpression' && node.operator === '+' && [node.left, node.right].some(isData);
}

export const failures: ModuleCheck = function* ({ spots, isWorkflowCode }) {
  for (const spot of spots) {
    const options = failureOptions(spot.node);
    if (!options) continue;
    const type = writtenAt(options, 'type');
    if (type && isBuilt(type))
      yield { rule: 'data-in-error-type', spot, at: type, message: "this Failure's type is built from data" };
    if (caughtAt(spot) && !valueAt(options, 'cause'))
      yield {
        rule: 'lost-cause',
        spot,
        message: `this Failure takes the place of ${caughtAt(spot)}, and has no cause`,
      };

    // A workflow's own failure is never retried.
    const status = writtenAt(options, 'status');
    const isMarked = ['retryable', 'retryAfter', 'benign'].some((key) => valueAt(options, key));
    if (status?.type === 'NumericLiteral' && isPermanentStatus(status.value) && !isMarked && !isWorkflowCode)
      yield {
        rule: 'retry-of-permanent',
        spot,
        message: `this Failure has status ${status.value}, and is retried since it lacks \`retryable: false\``,
      };
  }
};
