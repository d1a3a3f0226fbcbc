import type { ReturnStatement, TryStatement } from '@babel/types';
import { isWork, onlyNotifies } from './calls.ts';
import { functionOf, type Site } from './follow.ts';
import type { WorkflowCode } from './module.ts';
import { around, isCall, isLoop } from './syntax.ts';

/** A `return` in a `catch`, which completes the run. */
export interface Exit {
  site: Site;
  /** The `try`. */
  attempt: Site;
  /** The function has more to do after the `try`. */
  skipsCode: boolean;
}

export const isReturn = (site: Site): site is Site<ReturnStatement> => site.node.type === 'ReturnStatement';

/** The sites around this one that are in the same function, the innermost first. */
export const aroundInFunction = (site: Site) => around(site).filter(({ first }) => first > functionOf(site)!.first);

/**
 * Whether the run completes once this function returns, and if so whether the function's result is the run's output. It
 * does for the workflow's own function, and for a helper or a scope after which the callers do no more work.
 */
export function completion(fn: Site, code: WorkflowCode): { isOutput: boolean } | undefined {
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
    for (const { parent, first } of clauses) {
      // What follows the `try` in a helper, or one around a mail, is often only the report of its success.
      const onlyWorkCounts = functionOf(fn) || onlyNotifies(code.sites.slice(parent!.first, first), code.defaults);
      const counts = (other: Site) =>
        onlyWorkCounts ? isWork(other, code.defaults) : /Statement|Declaration/.test(other.node.type);
      const skipsCode = code.sites.slice(parent!.last + 1, fn.last + 1).some(counts);
      exits.set(parent!.node as TryStatement, { site, attempt: parent!, skipsCode });
    }
  }
  return exits;
}
