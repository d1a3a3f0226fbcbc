import type { CallExpression } from '@babel/types';
import { hasDeadline, isStepCall } from './calls.ts';
import { callsBeforeCommit } from './check-undos.ts';
import type { ModuleCheck, WorkflowCheck } from './module.ts';
import { around, isCall, nameOf, type Spot, valueAt, writtenAt } from './syntax.ts';

/**
 * Calls that differ on replay. The clock and single random values are not listed, since the hosts make them
 * deterministic.
 */
const UNREPEATABLE = /^(globalThis\.)?(set(Timeout|Interval|Immediate)|fetch|nanoid)$/;

export const nondeterminism: WorkflowCheck = function* ({ sites }) {
  for (const spot of sites) {
    const { node } = spot;
    let what;
    if (isCall(node, UNREPEATABLE) && !spot.step) what = `${nameOf(node.callee)}()`;
    else if (node.type === 'MemberExpression' && nameOf(node) === 'process.env') what = 'process.env';
    if (what) yield { rule: 'nondeterminism', spot, message: `${what} is used inside a workflow` };
  }
};

const isReceive = (spot: Spot) => isCall(spot.node, /^(?!steps\.)(\w+\.)?receive$/);

/** A helper may stand outside its workflow, so this looks at the whole module. */
export const racedReceives: ModuleCheck = function* ({ spots }) {
  for (const spot of spots.filter(isReceive)) {
    const race = around(spot).find(({ node }) => isCall(node, /^Promise\.(race|any)$/))?.node as
      CallExpression | undefined;
    if (race) yield { rule: 'receive-in-race', spot, message: `a receive is started in ${nameOf(race.callee)}` };
  }
};

export const waits: WorkflowCheck = function* ({ sites }) {
  for (const spot of sites) {
    const { node } = spot;
    if (
      isCall(node, /^(\w+\.)?(receive|until)$/) &&
      !isStepCall(spot) &&
      !valueAt(node.arguments[1], 'timeout') &&
      !hasDeadline(spot)
    )
      yield { rule: 'wait-without-deadline', spot, message: `${nameOf(node.callee)} has no timeout` };
  }
};

const LIMITS = ['retry.limit.attempt.count', 'retry.limit.duration', 'timeout.after'].map((keys) => keys.split('.'));

export const retries: WorkflowCheck = function* ({ sites, defaults }) {
  for (const spot of sites.filter(isStepCall)) {
    const { name, options } = spot.step;
    const at = LIMITS.map((keys) => writtenAt(options, 'undo', ...keys)).find(Boolean);
    if (at) yield { rule: 'bounded-undo-retry', spot, at, message: `the undo of ${name} has a limit on its retries` };
  }
  for (const spot of callsBeforeCommit(sites)) {
    const { name, options } = spot.step;
    const at = writtenAt(options, 'retry');
    const isLimited = LIMITS.some((keys) => valueAt(options, ...keys)) || defaults?.(name).totalTimeout !== undefined;
    if (at && at.type !== 'BooleanLiteral' && !isLimited && !hasDeadline(spot))
      yield { rule: 'unbounded-retry', spot, at, message: `${name} is retried with no limit of count or time` };
  }
};
