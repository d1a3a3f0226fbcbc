import fc from 'fast-check';

// A plan is a tree of nodes that can be written in either language. Shrinking makes it plainer: the first choice of
// each kind is the dullest.

const weighted = (weights) =>
  fc.constantFrom(...Object.entries(weights).flatMap(([choice, weight]) => Array(weight).fill(choice)));
const rarely = fc.nat(7).map((number) => number === 7);
const seconds = (most) => fc.nat(most).map((count) => count * 1000);
const kind = (name, members = {}) => fc.record({ kind: fc.constant(name), ...members }, { noNullPrototype: true });

const step = kind('step', {
  does: weighted({ succeed: 12, refuse: 2, throttleOnce: 1, loseReplyOnce: 1, loseEveryReply: 1, hang: 1 }),
  takes: fc.constantFrom(0, 0, 0, 1000, 1000, 3000, 3000, 12_000),
  undo: weighted({ success: 3, attempt: 3, none: 1 }),
  undoDoes: weighted({ succeed: 6, loseReplyOnce: 2, refuse: 1 }),
  undoBlocks: rarely,
  commit: fc.nat(24).map((number) => number === 24),
});

const { list } = fc.letrec((tie) => ({
  list: fc.array(tie('node'), { minLength: 1, maxLength: 3 }),
  node: fc.oneof(
    { maxDepth: 2, withCrossShrink: true },
    { weight: 7, arbitrary: step },
    { weight: 2, arbitrary: kind('wait', { time: seconds(8) }) },
    kind('listen', { time: seconds(12).map((time) => time + 1000) }),
    kind('raise'),
    kind('bug'),
    kind('loop', { body: tie('list') }),
    { weight: 2, arbitrary: kind('child', { body: tie('list') }) },
    kind('deadline', { body: tie('list'), time: seconds(8).map((time) => time + 1000) }),
    { weight: 2, arbitrary: kind('fork', { body: tie('list'), other: tie('list'), compete: fc.boolean() }) },
    { weight: 2, arbitrary: kind('try', { body: tie('list'), other: tie('list'), retry: fc.boolean() }) },
  ),
}));

export const scenarios = fc.record(
  {
    language: fc.constantFrom('file', 'typescript'),
    plan: fc.tuple(step, list).map(([first, rest]) => [first, ...rest]),
    cancelAt: fc.oneof(fc.constant(null), fc.constant(null), seconds(15)),
    eventAt: fc.option(seconds(10), { freq: 3 }),
    /** How long the process stays dead. */
    downtime: fc.constantFrom(0, 2000, 60_000),
    /** It dies a second time, this many writes into its recovery. */
    diesAgain: fc.option(fc.nat(4), { freq: 2 }),
    /** The first process after the crash has code that does not match the history. */
    badDeploy: fc.boolean(),
    /** The history starts afresh from its state whenever it can, as a long run's does now and then. */
    restartsHistory: fc.boolean(),
  },
  { noNullPrototype: true },
);

/** Gives each node an id and says what is around it. Returns the new plan, and all its nodes by id. */
export function numbered(plan) {
  const nodes = [];
  const number = (list, around) =>
    list.map((given) => {
      const node = { ...given, ...around, id: nodes.length, commit: given.commit && !around.inChild };
      nodes.push(node);
      const inner = { ...around, ...(node.kind === 'child' && { inChild: true }) };
      if (node.body) node.body = number(node.body, { ...inner, ...(node.retry && { isRetried: true }) });
      if (node.other) node.other = number(node.other, inner);
      return node;
    });
  return { plan: number(plan, {}), nodes };
}
