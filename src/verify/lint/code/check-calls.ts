import type { CallExpression, CatchClause } from '@babel/types';
import { exitsIn } from './exits.ts';
import { type CodeCheck, hasDeadline, isStepCall, stepNameOf } from './module.ts';
import { around, failureOptions, isCall, nameOf, type Spot, valueAt, writtenAt } from './syntax.ts';

/**
 * Calls that differ on replay. The clock and single random values are not listed, since the hosts make them
 * deterministic.
 */
const UNREPEATABLE = /^(globalThis\.)?(set(Timeout|Interval|Immediate)|fetch|nanoid)$/;

export const nondeterminism: CodeCheck = function* ({ inWorkflow }) {
  for (const spot of inWorkflow) {
    const { node } = spot;
    let what;
    if (isCall(node, UNREPEATABLE)) what = `${nameOf(node.callee)}()`;
    else if (node.type === 'MemberExpression' && nameOf(node) === 'process.env') what = 'process.env';
    if (what) yield { rule: 'nondeterminism', spot, message: `${what} is used inside a workflow` };
  }
};

const isReceive = (spot: Spot) => isCall(spot.node, /^(\w+\.)?receive$/) && !isStepCall(spot);

/** A helper may stand outside its workflow, so this looks at the whole module. */
export const racedReceives: CodeCheck = function* ({ spots }) {
  for (const spot of spots.filter(isReceive)) {
    const race = around(spot).find(({ node }) => isCall(node, /^Promise\.(race|any)$/))?.node as
      CallExpression | undefined;
    if (race) yield { rule: 'receive-in-race', spot, message: `a receive is started in ${nameOf(race.callee)}` };
  }
};

export const waits: CodeCheck = function* ({ inWorkflow }) {
  for (const spot of inWorkflow) {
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

const passesOn = (node: CatchClause) => node.body.body.at(-1)?.type === 'ThrowStatement';

/** A handler's own calls count as handled: what they do is mostly to report a failure. */
const isHandled = (spot: Spot) =>
  [spot, ...around(spot)].some(({ node, parent }) => {
    const outer = parent?.node;
    if (outer?.type !== 'TryStatement') return false;
    return node !== outer.block || (outer.handler && !passesOn(outer.handler));
  });

/** The first step or deliberate failure in the statements that follow a call. */
function failureAfter(call: Spot, firstIn: (block: Spot, after: number) => Spot | undefined): Spot | undefined {
  for (const outer of around(call)) {
    const { node } = outer;
    if (node.type === 'ReturnStatement' || node.type.includes('Function')) return undefined;
    if (node.type !== 'BlockStatement') continue;
    const own = node.body.find(({ end }) => end! >= call.node.end!)!;
    const found = firstIn(outer, own.end!);
    if (found || node.body.some(({ type }) => type === 'ReturnStatement')) return found;
  }
  return undefined;
}

const hasUndo = ({ node }: Spot<CallExpression>) => {
  const undo = writtenAt(node.arguments[1], 'undo');
  return undo !== undefined && undo.type !== 'BooleanLiteral';
};

const workflowOf = (spot: Spot) => around(spot).find(({ node }) => isCall(node, /^workflow$/));

/** Calls that stand after a point of no return in the text of their workflow. */
function pastCommit(calls: Spot<CallExpression>[]): Set<Spot> {
  const committed = new Set<Spot | undefined>();
  return new Set(
    calls.filter((call) => {
      const workflow = workflowOf(call);
      if (writtenAt(call.node.arguments[1], 'commit')) committed.add(workflow);
      return committed.has(workflow);
    }),
  );
}

/** Whether the call is in a final scope that has ended before this offset in the text. */
const isFinalBefore = (call: Spot, offset: number) =>
  around(call).some(
    ({ node }) => isCall(node, /(^|\.)scope$/) && valueAt(node.arguments[1], 'final') && node.end! <= offset,
  );

export const earlyReturns: CodeCheck = function* ({ inWorkflow }) {
  const calls = [...inWorkflow].filter(isStepCall);
  for (const [{ start }, { spot, skipsCode }] of exitsIn([...inWorkflow])) {
    const before = calls.filter((call) => call.node.end! <= start! && workflowOf(call) === workflowOf(spot));
    const last = before.findLast(
      (call) => (hasUndo(call) && !isFinalBefore(call, start!)) || writtenAt(call.node.arguments[1], 'commit'),
    );
    if (!skipsCode || !last || writtenAt(last.node.arguments[1], 'commit')) continue;
    const message = `this completes the run while the undo of ${stepNameOf(last)} stands`;
    yield { rule: 'end-with-undos', spot, message };
  }
};

export const stepCalls: CodeCheck = function* ({ inWorkflow, defaults }) {
  const calls = [...inWorkflow].filter(isStepCall);
  const committed = pastCommit(calls);
  const failing = [...inWorkflow].filter((spot) => (isStepCall(spot) || failureOptions(spot.node)) && !isHandled(spot));
  const firstIn = ({ node }: Spot, after: number) =>
    failing.find((spot) => spot.node.start! >= after && spot.node.end! <= node.end!);

  for (const spot of calls) {
    const name = stepNameOf(spot);
    const options = spot.node.arguments[1];
    const policy = defaults?.(name) ?? {};
    const limit = ['retry.limit.attempt.count', 'retry.limit.duration', 'timeout.after'].map((keys) => keys.split('.'));
    const undoLimit = limit.map((keys) => writtenAt(options, 'undo', ...keys)).find(Boolean);
    if (undoLimit)
      yield {
        rule: 'bounded-undo-retry',
        spot,
        at: undoLimit,
        message: `the undo of ${name} has a limit on its retries`,
      };
    if (committed.has(spot)) continue;

    const retry = writtenAt(options, 'retry');
    if (
      retry &&
      !limit.some((keys) => valueAt(options, ...keys)) &&
      policy.totalTimeout === undefined &&
      !hasDeadline(spot)
    )
      yield { rule: 'unbounded-retry', spot, at: retry, message: `${name} is retried with no limit of count or time` };
    if (hasUndo(spot) && !valueAt(options, 'undo', 'after'))
      yield {
        rule: 'undo-after-success',
        spot,
        message: `the undo of ${name} is registered only once it has succeeded`,
      };

    // Whether a step only reads is mostly said in its own module.
    if (!defaults || policy.readOnly || policy.needsNoUndo) continue;
    if (valueAt(options, 'readOnly') || valueAt(options, 'undo')) continue;
    const next = !around(spot).some(({ node }) => node.type === 'CatchClause') && failureAfter(spot, firstIn);
    if (!next) continue;
    const culprit = isStepCall(next) ? stepNameOf(next) : 'the workflow';
    yield {
      rule: 'effect-without-undo',
      spot,
      message: `${name} has no undo, and ${culprit} can fail once it is done`,
    };
  }
};
