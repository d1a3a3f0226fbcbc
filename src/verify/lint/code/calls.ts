import type { CallExpression, Node } from '@babel/types';
import { isPeriod, type Defaults } from '../policies.ts';
import { contains, type Site } from './follow.ts';
import { around, isCall, isLoop, valueAt, writtenAt } from './syntax.ts';

// What the text of a workflow says about its calls of steps. Lint and the explorer both ask.

export type StepCall = Site<CallExpression> & Required<Pick<Site, 'step'>>;

export const isStepCall = (site: Site): site is StepCall => site.step !== undefined;

const isOn = (node: Node | undefined) => node !== undefined && (node.type !== 'BooleanLiteral' || node.value);

export const hasUndo = ({ step }: StepCall): boolean => isOn(writtenAt(step.options, 'undo'));

export const commits = ({ step }: StepCall): boolean => isOn(writtenAt(step.options, 'commit'));

export function undoStepOf({ step }: StepCall): string | undefined {
  const names = [writtenAt(step.options, 'undo'), writtenAt(step.options, 'undo', 'step')];
  return names.find((node) => node?.type === 'StringLiteral')?.value;
}

/** Whether the site starts a child, or calls a step that is not said to only read or to need no undo. */
export function isWork(site: Site, defaults: Defaults | undefined): boolean {
  if (!isStepCall(site)) return isCall(site.node, /\.child$/);
  if (hasUndo(site) || commits(site)) return true;
  const { name, options } = site.step;
  const { readOnly, needsNoUndo } = defaults?.(name) ?? {};
  return !readOnly && !needsNoUndo && !isOn(writtenAt(options, 'readOnly')) && !writtenAt(options, 'undo');
}

/** Whether the code calls steps, and only such as need no undo, like a mail. */
export function onlyNotifies(sites: Site[], defaults: Defaults | undefined): boolean {
  const calls = sites.filter(isStepCall);
  const reads = ({ step }: StepCall) => defaults?.(step.name).readOnly || isOn(writtenAt(step.options, 'readOnly'));
  const waits = ({ node }: Site) => isCall(node, /\.(receive|until)$/);
  return calls.length > 0 && !calls.some(reads) && !sites.some((site) => isWork(site, defaults) || waits(site));
}

export const isFinalScope = ({ node, step }: Site): boolean =>
  !step && isCall(node, /(^|\.)scope$/) && valueAt(node.arguments[1], 'final') !== undefined;

/** Whether the call is in a final scope that has ended before the other site. */
export const isFinalBefore = (call: Site, other: Site): boolean =>
  around(call).some((outer) => isFinalScope(outer) && outer.last < other.first);

/** Whether it is in a scope that has a timeout, or in a race that a timer may win. */
export const hasDeadline = (site: Site): boolean =>
  around(site).some(({ node }) =>
    isCall(node, /\.scope$/) ? valueAt(node.arguments[1], 'timeout') : isCall(node, /\.(race|any)$/),
  );

/** Whether the call is in a `finally`, or in a `catch` that goes on to throw. Such a call reports a failure or tidies up. */
export const isOnTheWayOut = (site: Site): boolean =>
  [site, ...around(site)].some(({ node, parent }) =>
    node.type === 'CatchClause'
      ? node.body.body.at(-1)?.type === 'ThrowStatement'
      : parent?.node.type === 'TryStatement' && parent.node.finalizer === node,
  );

function waitsForPeriod({ node, step }: Site): boolean {
  if (step || !isCall(node, /(^|\.)sleep(Until)?$/)) return false;
  const [time] = node.arguments;
  if (time?.type === 'StringLiteral' || time?.type === 'NumericLiteral') return isPeriod(time.value);
  return isCall(node, /Until$/) || ['days', 'weeks'].some((unit) => writtenAt(time, unit));
}

/** Whether the call is made once in each period of a day or more, with no final scope to close the period. */
export function recurs(call: Site, sites: Site[]): boolean {
  const outer = around(call);
  const restarts = sites.some(({ node }) => isCall(node, /\.continueAsNew$/));
  const waits = sites.filter(waitsForPeriod);
  const cycle = [...outer.filter(({ node }) => isLoop(node)), ...(restarts ? [sites[0]!] : [])].find((loop) =>
    waits.some((wait) => contains(loop, wait)),
  );
  if (!cycle || outer.some((one) => isFinalScope(one) && contains(cycle, one))) return false;
  // A loop that waits and tries again is left once the call has succeeded.
  const attempt = outer.find((one) => one.node.type === 'TryStatement' && contains(cycle, one));
  return !attempt || !leavesOnSuccess(attempt, sites);
}

/** Whether the block of a `try` has a `return` or a `break` of its own. */
export const leavesOnSuccess = (attempt: Site, sites: Site[]): boolean =>
  attempt.node.type === 'TryStatement' &&
  sites.some(
    ({ node, parent }) =>
      /^(Return|Break)Statement$/.test(node.type) && parent?.parent === attempt && parent.first === attempt.first + 1,
  );
