import type { CatchClause, Node } from '@babel/types';
import { mayLeaveEffect } from '../policies.ts';
import { callsBeforeCommit } from './check-undos.ts';
import { hasUndo, isStepCall, isWork, leavesOnSuccess, type StepCall } from './calls.ts';
import { contains, type Site } from './follow.ts';
import type { WorkflowCheck, WorkflowCode } from './module.ts';
import { around, isCall, isFunction, isLoop, valueAt } from './syntax.ts';

const NAMED_TYPE = /(?:\.type\s*[=!]==?|\bFailure\.find\([\w.]+,)\s*(["'`])(.+?)\1/g;

/** A `try` or a `.catch()` around a call, with the site that gets its error. */
function handlerAt(outer: Site, call: Site, sites: Site[]): Site | undefined {
  const { node } = outer;
  const isHandler = (part: Node) =>
    node.type === 'TryStatement' ? part === node.handler : isCall(node, /\.catch$/) && isFunction(part);
  if (node.type !== 'TryStatement' && node.type !== 'CallExpression') return undefined;
  return sites.slice(call.last + 1, outer.last + 1).find((site) => site.parent === outer && isHandler(site.node));
}

/** Whether the handler looks only for errors that mean that the step had no effect, such as a declined card. */
function takesOnlyRefusals({ first, last }: Site, { sites, sources }: WorkflowCode): boolean {
  const texts = sites
    .slice(first, last + 1)
    .flatMap(({ node }, index) => (index === 0 || isFunction(node) ? sources.textOf(node) : []));
  const types = Array.from(texts.join('\n').matchAll(NAMED_TYPE), ([, , type]) => type!);
  // `if (error.type === 'Declined') throw error` lets all the others through.
  const rethrowsNamed = /if \((?:Failure\.find\([^()]*\)|[\w.?]+\.type ===? [^()]*)\)\s*\{?\s*throw\b/.test(texts[0]!);
  return types.length > 0 && !types.some(mayLeaveEffect) && !rethrowsNamed;
}

/** The place from which the call is made again after the handler has caught its error. */
function repeatOf(call: StepCall, attempt: Site, handler: Site, sites: Site[]): Site | undefined {
  const again = sites
    .slice(handler.first, handler.last + 1)
    .find((site) => (site.reenters ? contains(site.reenters, call) : site.step?.name === call.step.name));
  if (again || attempt.node.type !== 'TryStatement') return again;
  const last = (handler.node as CatchClause).body.body.at(-1);
  if (last && /^(Throw|Return|Break)/.test(last.type)) return undefined;
  const loop = around(attempt).find(({ node }) => isLoop(node) || isFunction(node));
  // A loop that goes on after a success is one over items.
  return loop && isLoop(loop.node) && leavesOnSuccess(attempt, sites) ? handler : undefined;
}

export const repeatedEffects: WorkflowCheck = function* (workflow) {
  const { sites, defaults } = workflow;
  for (const call of callsBeforeCommit(sites)) {
    const { name, options } = call.step;
    if (name === '?' || !isWork(call, defaults) || !(defaults ?? hasUndo(call))) continue;
    if (valueAt(options, 'idempotency', 'key') || valueAt(options, 'reconcile') || defaults?.(name).reconciler)
      continue;
    for (const outer of around(call)) {
      // A scope undoes the call before its error comes out.
      if (isCall(outer.node, /\.(scope|map)$/) && !isStepCall(outer) && valueAt(options, 'undo', 'after')) break;
      const handler = handlerAt(outer, call, sites);
      if (!handler || takesOnlyRefusals(handler, workflow) || !repeatOf(call, outer, handler, sites)) continue;
      const message = `${name} is called again under a new key after an error that may have left its effect`;
      yield { rule: 'effect-repeated', spot: call, message };
      break;
    }
  }
};
