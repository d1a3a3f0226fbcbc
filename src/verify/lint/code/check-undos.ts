import { RECURRING_FIX } from '../rules.ts';
import { commits, hasUndo, isFinalBefore, isFinalScope, isStepCall, recurs, type StepCall } from './calls.ts';
import { exitsIn } from './exits.ts';
import { contains, functionOf, type Site } from './follow.ts';
import { givingUpIn } from './giving-up.ts';
import type { WorkflowCheck } from './module.ts';
import { around, failureOptions, isCall, isFunction, isLoop, valueAt } from './syntax.ts';

/** The calls that stand before any point of no return in the text of their workflow. */
export function callsBeforeCommit(sites: Site[]): StepCall[] {
  const calls = sites.filter(isStepCall);
  const index = calls.findIndex(commits);
  return index < 0 ? calls : calls.slice(0, index);
}

/** A handler's own calls count as handled: what they do is mostly to report a failure. */
const isHandled = (site: Site) =>
  [site, ...around(site)].some(({ node, parent }) => {
    const outer = parent?.node;
    if (outer?.type !== 'TryStatement') return false;
    return node !== outer.block || (outer.handler && outer.handler.body.body.at(-1)?.type !== 'ThrowStatement');
  });

/** Whether the caller waits for this function and goes on, as it does after a helper or a scope. */
const leadsOn = ({ given, parent }: Site) =>
  given !== undefined || (parent && isCall(parent.node, /\.(scope|lock)$/) && !isFinalScope(parent));

/** The first of the `failing` sites that can follow a call. */
function failureAfter(call: Site, failing: Site[]): Site | undefined {
  let [own, hasReturned] = [call, false];
  for (const outer of around(call)) {
    const { node } = outer;
    if (isFunction(node) && !leadsOn(outer)) return undefined;
    if (isFunction(node) || node.type === 'ReturnStatement') hasReturned = !isFunction(node);
    else if (!hasReturned && (node.type === 'BlockStatement' || isLoop(node))) {
      const after = isLoop(node) ? outer.first : own.last;
      const found = failing.find((site) => site.first > after && contains(outer, site));
      if (found) return found;
      hasReturned = node.type === 'BlockStatement' && node.body.some(({ type }) => type === 'ReturnStatement');
    }
    own = outer;
  }
  return undefined;
}

export const effectWithoutUndo: WorkflowCheck = function* ({ sites, defaults }) {
  // Whether a step only reads is mostly said in its own module.
  if (!defaults) return;
  const failing = sites.filter((site) => (isStepCall(site) || failureOptions(site.node)) && !isHandled(site));
  for (const call of callsBeforeCommit(sites)) {
    const { name, options } = call.step;
    const { readOnly, needsNoUndo } = defaults(name);
    if (name === '?' || readOnly || needsNoUndo || valueAt(options, 'readOnly') || valueAt(options, 'undo')) continue;
    const next = !around(call).some(({ node }) => node.type === 'CatchClause') && failureAfter(call, failing);
    if (!next) continue;
    const culprit = next.first <= call.first ? 'a later pass' : (next.step?.name ?? 'the workflow');
    const message = `${name} has no undo, and ${culprit} can fail once it is done`;
    yield { rule: 'effect-without-undo', spot: call, message, fix: recurs(call, sites) ? RECURRING_FIX : undefined };
  }
};

export const undoTiming: WorkflowCheck = function* ({ sites, defaults }) {
  for (const spot of callsBeforeCommit(sites).filter(hasUndo)) {
    const { name, options } = spot.step;
    if (!valueAt(options, 'undo', 'after') && !valueAt(options, 'reconcile') && !defaults?.(name).reconciler)
      yield {
        rule: 'undo-after-success',
        spot,
        message: `the undo of ${name} is registered only once it has succeeded`,
      };
    if (recurs(spot, sites))
      yield { rule: 'recurring-undo', spot, message: `${name} recurs, and the undos of all its periods pile up` };
  }
};

export const earlyReturns: WorkflowCheck = function* (workflow) {
  const calls = workflow.sites.filter(isStepCall);
  /** The call that has left an undo, among those before `site`. */
  function standingAt(site: Site, isExcepted: (call: Site) => boolean = () => false): StepCall | undefined {
    const last = calls.findLast(
      (call) =>
        call.last < site.first && (commits(call) || (hasUndo(call) && !isFinalBefore(call, site) && !isExcepted(call))),
    );
    return last && !commits(last) ? last : undefined;
  }
  const issue = (spot: Site, { step }: StepCall) =>
    ({
      rule: 'end-with-undos',
      spot,
      message: `this completes the run while the undo of ${step.name} stands`,
    }) as const;

  for (const { site, attempt, skipsCode } of exitsIn(workflow).values()) {
    const standing = skipsCode && standingAt(attempt);
    if (standing) yield issue(site, standing);
  }
  for (const { site, gate, answer } of givingUpIn(workflow)) {
    // A step that has said no had no effect, but its earlier passes did.
    const repeats = around(site).some(
      (outer) => isLoop(outer.node) && contains(functionOf(site)!, outer) && answer && contains(outer, answer),
    );
    const standing = standingAt(site, (call) => (call === answer ? !repeats : contains(gate, call)));
    if (standing) yield issue(site, standing);
  }
};
