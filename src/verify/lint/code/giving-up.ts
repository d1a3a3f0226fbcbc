import type { Node } from '@babel/types';
import { saysFailure, testsForApproval, testsForRefusal } from '../refusals.ts';
import { declares } from './bindings.ts';
import { isStepCall, isWork, undoStepOf } from './calls.ts';
import { aroundInFunction, completion, isReturn } from './exits.ts';
import { contains, functionOf, type Site } from './follow.ts';
import type { WorkflowCode } from './module.ts';
import { isCall, isLoop, nameOf, spotsIn } from './syntax.ts';

/** A way out of the workflow, outside any `catch`, that completes the run although its work was refused. */
export interface GivingUp {
  /** The `return`, or an `if` after which the function has no work left. */
  site: Site;
  /** The `if`, the `switch` or the `?:` that leads to it. */
  gate: Site;
  /** What is tested there. For the call of a helper, that is what the helper returns. */
  condition: string;
  /** The call or the wait whose answer is tested there. */
  answer: Site | undefined;
  /** The work that is left out. */
  skipped: Site[];
  /** What it returns, if that is the run's output and says that the work failed. */
  badNews: Node | undefined;
}

interface Gate {
  gate: Site;
  test: Node;
  /** The value of a `case`. */
  label?: Node;
  isNegated: boolean;
}

interface WayOut extends Gate {
  site: Site;
  /** The code that runs between the gate and the end, and the code that does not. */
  taken: Site[];
  passedBy: Site[];
  result?: Node | null;
  /** It has no `return`, and so may only be an optional part that is left out. */
  isImplicit?: boolean;
}

/** How many variables an answer is traced back through. */
const MOST_HOPS = 3;

const inside = (site: Site | undefined, sites: Site[]) => (site ? sites.slice(site.first, site.last + 1) : []);
const partOf = (site: Site, node: Node | null | undefined, sites: Site[]) =>
  inside(site, sites).find((one) => one.node === node);

const endsInReturn = (node: Node): boolean =>
  (node.type === 'BlockStatement' ? node.body.at(-1) : node)?.type === 'ReturnStatement';

/** `from` is where the statements that lead to the `return` begin. */
function gateOf(site: Site, sites: Site[]): (Gate & { from: number }) | undefined {
  for (const inner of [site, ...aroundInFunction(site)]) {
    const gate = inner.parent!;
    const { node } = gate;
    if (node.type === 'IfStatement')
      return { gate, test: node.test, isNegated: inner.node === node.alternate, from: inner.first };
    if (node.type === 'SwitchCase' && node.test && gate.parent!.node.type === 'SwitchStatement') {
      const test = gate.parent!.node.discriminant;
      return { gate: gate.parent!, test, label: node.test, isNegated: false, from: gate.first };
    }
  }
  // What follows `if (ok) { ...; return; }` is its `else`.
  const gate = sites.findLast(
    ({ node, parent, last }) =>
      parent === site.parent && last < site.first && node.type === 'IfStatement' && endsInReturn(node.consequent),
  );
  if (gate?.node.type !== 'IfStatement') return undefined;
  return { gate, test: gate.node.test, isNegated: true, from: gate.last + 1 };
}

/** Both sides of an `if` or a `?:`. */
function sidesOf(gate: Site, site: Site, sites: Site[]): WayOut[] {
  const { node } = gate;
  if (node.type !== 'IfStatement' && node.type !== 'ConditionalExpression') return [];
  const sides = [node.consequent, node.alternate].map((side) => inside(partOf(gate, side, sites), sites));
  return sides.map((taken, index) => ({
    site,
    gate,
    test: node.test,
    isNegated: index === 1,
    taken,
    passedBy: sides[1 - index]!,
    result: taken[0]?.node,
  }));
}

function waysOutAt(site: Site, { sites, defaults }: WorkflowCode): WayOut[] {
  const rest = () => sites.slice(site.last + 1, functionOf(site)!.last + 1);
  if (isReturn(site)) {
    const result = site.node.argument;
    const sides = result ? sidesOf(partOf(site, result, sites)!, site, sites) : [];
    const found = gateOf(site, sites);
    if (!found) return sides;
    const passedBy = [...sites.slice(partOf(found.gate, found.test, sites)!.last + 1, found.from), ...rest()];
    return [{ ...found, site, taken: sites.slice(found.from, site.last + 1), passedBy, result }, ...sides];
  }
  if (site.node.type !== 'IfStatement' || aroundInFunction(site).some(({ node }) => isLoop(node))) return [];
  const throws = ({ node }: Site) => node.type === 'ThrowStatement';
  const after = rest();
  if (after.some((one) => isWork(one, defaults) || throws(one))) return [];
  // A side that has a `return`, or that a `return` follows as its `else`, is judged there.
  if (inside(site, sites).some((one) => isReturn(one) && functionOf(one) === functionOf(site))) return [];
  return sidesOf(site, site, sites)
    .filter(({ taken }) => !taken.some(throws))
    .map((side) => ({ ...side, result: undefined, isImplicit: true }));
}

/** A test of a helper's result is a test of the one expression that the helper returns. */
function throughHelpers(site: Site, isNegated: boolean, sites: Site[]): { test: Node; isNegated: boolean } | undefined {
  const { node } = site;
  const isNot = node.type === 'UnaryExpression' && node.operator === '!';
  if (isNot || node.type === 'AwaitExpression')
    return throughHelpers(sites[site.first + 1]!, isNegated !== isNot, sites);
  // That something is not needed is no bad answer, whatever the helper reads to tell.
  if (isNegated && isCall(node, /(^|\.)(needs|requires)[A-Z_]\w*$/)) return { test: node.callee, isNegated };
  const helper = inside(site, sites).find(({ parent, given }) => parent === site && given);
  if (!helper || !('body' in helper.node)) return undefined;
  const { body } = helper.node as { body: Node };
  const returns = inside(helper, sites).filter((one) => isReturn(one) && functionOf(one) === helper);
  const [only] = returns.length === 1 ? returns.filter(isReturn) : [];
  const result = partOf(helper, body.type === 'BlockStatement' ? only?.node.argument : body, sites);
  if (!result) return undefined;
  const isPassedOn = /^(Call|Await)Expression$|Literal$/.test(result.node.type);
  return throughHelpers(result, isNegated, sites) ?? (isPassedOn ? undefined : { test: result.node, isNegated });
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

function givingUpBy(wayOut: WayOut, code: WorkflowCode): GivingUp | undefined {
  const { sites, sources, defaults } = code;
  const { site, gate, label, taken, passedBy, result, isImplicit } = wayOut;
  const ending = completion(functionOf(site)!, code);
  if (!ending) return undefined;
  const tested = partOf(gate, wayOut.test, sites)!;
  const { test, isNegated } = throughHelpers(tested, wayOut.isNegated, sites) ?? wayOut;
  const condition = sources.textOf(label ?? test);
  if (isImplicit && !testsForApproval(condition)) return undefined;
  const skipped = passedBy.filter((one) => isWork(one, defaults));
  const isFailure = !!result && /Literal|ObjectExpression/.test(result.type) && saysFailure(sources.textOf(result));
  const answer = answerIn(tested, sites);
  const signs = [answer && testsForRefusal(condition, isNegated), isFailure, skipped.length > 0];
  if (signs.filter(Boolean).length < 2) return undefined;

  // Other work on the way out is another way to the goal, or takes the effects back by hand.
  const instead = taken.filter((one) => isWork(one, defaults));
  const undos = sites.filter(isStepCall).map(undoStepOf);
  if (instead.some(({ step }) => !isFailure || (step && undos.includes(step.name)))) return undefined;
  return { site, gate, condition, answer, skipped, badNews: isFailure && ending.isOutput ? result : undefined };
}

/**
 * The ways out that have two of three signs of giving up: they follow a bad answer, they return bad news, and they skip
 * work.
 */
export const givingUpIn = (code: WorkflowCode): GivingUp[] =>
  code.sites
    .filter((site) => isReturn(site) || site.node.type === 'IfStatement')
    .filter((site) => aroundInFunction(site).every(({ node }) => node.type !== 'CatchClause'))
    .flatMap((site) =>
      waysOutAt(site, code)
        .flatMap((wayOut) => givingUpBy(wayOut, code) ?? [])
        .slice(0, 1),
    );
