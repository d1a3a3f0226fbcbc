import type { Node, ReturnStatement, TryStatement } from '@babel/types';
import { saysFailure, testsForRefusal } from '../refusals.ts';
import { declares } from './bindings.ts';
import { isStepCall, isWork, undoStepOf } from './calls.ts';
import { contains, functionOf, type Site } from './follow.ts';
import type { WorkflowCode } from './module.ts';
import { around, isCall, isLoop, nameOf, spotsIn } from './syntax.ts';

/** A `return` in a `catch`, which completes the run. */
export interface Exit {
  site: Site;
  /** The `try`. */
  attempt: Site;
  /** The function has more to do after the `try`. */
  skipsCode: boolean;
}

/** A `return` outside any `catch` that completes the run although its work was refused. */
export interface GivingUp {
  site: Site<ReturnStatement>;
  /** The `if` or the `case` that leads to it. */
  gate: Site;
  /** The call or the wait whose answer is tested there. */
  answer: Site | undefined;
  /** The work that is left out. */
  skipped: Site[];
  /** What it returns is the run's output, and says that the work failed. */
  reportsFailure: boolean;
}

/** How many variables an answer is traced back through. */
const MOST_HOPS = 3;

const isReturn = (site: Site): site is Site<ReturnStatement> => site.node.type === 'ReturnStatement';

/** The sites around this one that are in the same function, the innermost first. */
const aroundInFunction = (site: Site) => around(site).filter(({ first }) => first > functionOf(site)!.first);

/**
 * Whether the run completes once this function returns, and if so whether the function's result is the run's output. It
 * does for the workflow's own function, and for a helper or a scope after which the callers do no more work.
 */
function completion(fn: Site, code: WorkflowCode): { isOutput: boolean } | undefined {
  const call = fn.parent;
  // A workflow that is in no file is read as a function that stands alone.
  if (!call || call.node.type === 'ExpressionStatement' || isCall(call.node, /^workflow$/)) return { isOutput: true };
  const caller = functionOf(call);
  if (!caller || (!fn.given && !isCall(call.node, /\.(scope|lock)$/))) return undefined;
  const use = around(call).find(({ node }) => !/^(Await|TS)/.test(node.type))!;
  if (use === caller || isReturn(use)) return completion(caller, code);
  const goesOn = code.sites
    .slice(call.last + 1, caller.last + 1)
    .some((site) => isWork(site, code.defaults) || site.node.type === 'ThrowStatement');
  if (goesOn || aroundInFunction(call).some(({ node }) => isLoop(node))) return undefined;
  return completion(caller, code) && { isOutput: false };
}

/** Each `try` of a workflow whose `catch` has a `return` that completes the run. */
export function exitsIn(code: WorkflowCode): Map<TryStatement, Exit> {
  const exits = new Map<TryStatement, Exit>();
  for (const site of code.sites.filter(isReturn)) {
    const fn = functionOf(site)!;
    const clauses = aroundInFunction(site).filter(({ node }) => node.type === 'CatchClause');
    if (clauses.length === 0 || !completion(fn, code)) continue;
    // What follows the `try` in a helper is often only the report of its success.
    const counts = (other: Site) =>
      functionOf(fn) ? isWork(other, code.defaults) : /Statement|Declaration/.test(other.node.type);
    for (const { parent } of clauses) {
      const skipsCode = code.sites.slice(parent!.last + 1, fn.last + 1).some(counts);
      exits.set(parent!.node as TryStatement, { site, attempt: parent!, skipsCode });
    }
  }
  return exits;
}

interface Gate {
  gate: Site;
  test: Node;
  condition: string;
  isNegated: boolean;
  /** Where the statements that lead to the `return` begin. */
  from: number;
}

const endsInReturn = (node: Node): boolean =>
  (node.type === 'BlockStatement' ? node.body.at(-1) : node)?.type === 'ReturnStatement';

function gateOf(site: Site, { sites, sources }: WorkflowCode): Gate | undefined {
  const ofIf = (gate: Site, test: Node, isNegated: boolean, from: number) =>
    ({ gate, test, condition: sources.textOf(test), isNegated, from }) satisfies Gate;
  for (const inner of [site, ...aroundInFunction(site)]) {
    const gate = inner.parent!;
    const { node } = gate;
    if (node.type === 'IfStatement') return ofIf(gate, node.test, inner.node === node.alternate, inner.first);
    if (node.type === 'SwitchCase' && node.test && gate.parent!.node.type === 'SwitchStatement') {
      const { discriminant } = gate.parent!.node;
      return { ...ofIf(gate.parent!, discriminant, false, gate.first), condition: sources.textOf(node.test) };
    }
  }
  // What follows `if (ok) { ...; return; }` is its `else`.
  const before = sites.findLast(
    ({ node, parent, last }) =>
      parent === site.parent && last < site.first && node.type === 'IfStatement' && endsInReturn(node.consequent),
  );
  return before?.node.type === 'IfStatement' ? ofIf(before, before.node.test, true, before.last + 1) : undefined;
}

const asks = (site: Site) => isStepCall(site) || isCall(site.node, /(^|\.)(receive|child)$/);

/** The latest call or wait whose answer an expression reads, directly or through variables. */
function answerIn(expression: Site, sites: Site[], hops = 0): Site | undefined {
  const direct = sites.slice(expression.first, expression.last + 1).findLast(asks);
  if (direct || hops === MOST_HOPS) return direct;
  const names = spotsIn({ node: expression.node })
    .filter(
      ({ node, parent }) =>
        node.type === 'Identifier' && !(parent && 'property' in parent.node && parent.node.property === node),
    )
    .map(({ node }) => nameOf(node));
  const setters = sites.slice(0, expression.first).filter((site) => {
    const { node } = site;
    const target = node.type === 'VariableDeclarator' ? node.id : node.type === 'AssignmentExpression' && node.left;
    return target && names.some((name) => declares(target, name)) && contains(functionOf(site) ?? site, expression);
  });
  const answers = setters.flatMap((setter) => answerIn(setter, sites, hops + 1) ?? []);
  return answers.sort((one, other) => one.first - other.first).at(-1);
}

function givingUpAt(site: Site<ReturnStatement>, code: WorkflowCode): GivingUp | undefined {
  const { sites, sources, defaults } = code;
  const fn = functionOf(site)!;
  const found = aroundInFunction(site).every(({ node }) => node.type !== 'CatchClause') && gateOf(site, code);
  const ending = found && completion(fn, code);
  if (!found || !ending) return undefined;
  const { gate, test, condition, isNegated, from } = found;
  const tested = sites.slice(gate.first).find(({ node }) => node === test)!;
  const workIn = (first: number, last: number) => sites.slice(first, last + 1).filter((one) => isWork(one, defaults));
  const skipped = [...workIn(tested.last + 1, from - 1), ...workIn(site.last + 1, fn.last)];
  const { argument } = site.node;
  const result = argument && /Literal|ObjectExpression/.test(argument.type) ? sources.textOf(argument) : '';
  const isFailure = saysFailure(result);
  const answer = answerIn(tested, sites);
  const signs = [answer && testsForRefusal(condition, isNegated), isFailure, skipped.length > 0];
  if (signs.filter(Boolean).length < 2) return undefined;

  // Other work on the way out is another way to the goal, or takes the effects back by hand.
  const instead = workIn(from, site.last);
  const undos = sites.filter(isStepCall).map(undoStepOf);
  if (instead.some(({ step }) => !isFailure || (step && undos.includes(step.name)))) return undefined;
  return { site, gate, answer, skipped, reportsFailure: isFailure && ending.isOutput };
}

/**
 * The plain returns that have two of three signs of giving up: they follow a bad answer, they return bad news, and they
 * skip work.
 */
export const givingUpIn = (code: WorkflowCode): GivingUp[] =>
  code.sites.filter(isReturn).flatMap((site) => givingUpAt(site, code) ?? []);
