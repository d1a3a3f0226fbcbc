import fc from 'fast-check';

// A scenario is a workflow that takes payments, what the provider does to its requests, and what happens meanwhile.
// Shrinking makes it plainer: the first choice of each kind is the dullest.

export const HOUR = 3600_000;

const weighted = (weights) =>
  fc.constantFrom(...Object.entries(weights).flatMap(([choice, weight]) => Array(weight).fill(choice)));
const oneIn = (count) => fc.nat(count - 1).map((number) => number === count - 1);
const record = (members) => fc.record(members, { noNullPrototype: true });
const kind = (name, members = {}) => record({ kind: fc.constant(name), ...members });

/** What becomes of each request in turn. See `FATES` in provider.ts. Those after the last are served. */
const fates = fc.array(
  weighted({
    served: 3,
    slow: 3,
    declined: 3,
    throttled: 1,
    throttledAndSeen: 1,
    swamped: 1,
    dropped: 1,
    replyLost: 3,
    brokeBefore: 1,
    brokeAfter: 1,
    justLate: 1,
    arrivesLate: 2,
    endsLate: 1,
    outage: 2,
  }),
  { maxLength: 3 },
);

const call = {
  fates,
  /** Only a workflow file has `call: http`. */
  via: fc.constantFrom('step', 'http', 'step that asks for new keys', 'http', 'step that ignores its signal'),
  /** Twelve retries outlast the provider's memory. */
  retries: fc.constantFrom(12, 0, 1),
};

const charge = kind('charge', {
  ...call,
  undo: fc.constantFrom('refund', 'void'),
  undoFates: fates,
  undoRetries: call.retries,
  undoBlocks: oneIn(6),
  /** Where the undo takes its amount from. */
  refunds: fc.constantFrom('output', 'input', 'closure'),
  /** The amount comes from a step, and not from the workflow's code. */
  isQuoted: oneIn(4),
  /** In TypeScript, how the workflow makes up a reference that the undo finds the charge by. */
  reference: weighted({ none: 3, randomUUID: 1, random: 1, date: 1 }),
});

/** A step that changes nothing, and refuses some of the times that it is called. */
const check = kind('check', { refuses: fc.array(fc.boolean(), { maxLength: 3 }) });

const { list } = fc.letrec((tie) => ({
  list: fc.array(tie('node'), { minLength: 1, maxLength: 2 }),
  node: fc.oneof(
    { maxDepth: 2, withCrossShrink: true },
    { weight: 6, arbitrary: fc.oneof({ weight: 3, arbitrary: charge }, check) },
    { weight: 2, arbitrary: kind('wait', { time: fc.constantFrom(5000, 60_000, 30 * HOUR) }) },
    kind('bug'),
    kind('loop', { body: tie('list') }),
    { weight: 2, arbitrary: kind('child', { body: tie('list') }) },
    kind('deadline', { body: tie('list'), time: fc.constantFrom(2000, 20_000, 26 * HOUR) }),
    { weight: 2, arbitrary: kind('fork', { body: tie('list'), other: tie('list'), compete: fc.boolean() }) },
    {
      weight: 4,
      arbitrary: kind('try', {
        body: fc.tuple(tie('list'), check).map(([body, last]) => [...body, last]),
        other: fc.array(charge, { maxLength: 1 }),
        retryAfter: fc.constantFrom(null, 1000, 1000, 13 * HOUR),
      }),
    },
  ),
}));

/** The point of no return. */
const ship = kind('ship', call);

/** A step with no undo, for after the point of no return. Few retries make it fail while another is under way. */
const payout = kind('payout', {
  ...call,
  fates: fc.oneof({ weight: 4, arbitrary: fates }, fc.constantFrom(['swamped', 'replyLost'], ['replyLost', 'dropped'])),
  /** Its output is too long for a child to pass to its parent. */
  hasLongOutput: oneIn(4),
});

const caughtPayout = kind('try', {
  body: fc.tuple(payout),
  other: fc.constant([]),
  retryAfter: fc.constantFrom(null, null, 1000, 13 * HOUR),
  /** Only the first pass of a loop is forgiven its failure. */
  catchesFirstPass: fc.boolean(),
});

const afterShipping = fc.oneof({ weight: 5, arbitrary: payout }, { weight: 2, arbitrary: caughtPayout }, check);

/** One task, which may have others inside it, and at times a step after it. */
function payouts(depth) {
  if (depth === 0) return fc.tuple(afterShipping);
  const body = fc.oneof({ weight: 2, arbitrary: payouts(0) }, payouts(depth - 1));
  const first = fc.oneof(
    { weight: 3, arbitrary: kind('loop', { body, isParallel: fc.constantFrom(false, true, true) }) },
    kind('fork', { body, other: payouts(0), compete: fc.constant(false) }),
    kind('child', { body: payouts(depth - 1) }),
  );
  return fc.tuple(first, fc.array(afterShipping, { maxLength: 1 })).map(([one, rest]) => [one, ...rest]);
}

const when = {
  /** What is waited for first. A moment is one move of the clock. */
  after: fc.constantFrom(0, 1, 1, 2, 3, 5, 'attention', 'rest'),
  pause: fc.constantFrom(0, 0, 0, 0, 0, 500, 25 * HOUR),
};
const choice = fc.nat(11);
const repair = (after) => kind('repair', { ...when, after, choice, move: choice });

const happening = fc.oneof(
  kind('evict', when),
  { weight: 3, arbitrary: kind('start', when) },
  {
    weight: 4,
    arbitrary: kind('crash', {
      ...when,
      /** At this edge of a write from now on, or else at once. */
      edge: fc.option(fc.nat(9), { freq: 3 }),
      downtime: fc.constantFrom(0, 2000, 2000, 25 * HOUR),
      deploy: weighted({ nothing: 2, prices: 3, bug: 1 }),
    }),
  },
  { weight: 3, arbitrary: repair(fc.constant('attention')) },
  { weight: 3, arbitrary: repair(fc.constantFrom(0, 0, 1, 2)) },
  { weight: 2, arbitrary: kind('cancel', { ...when, choice, force: fc.boolean() }) },
  { weight: 2, arbitrary: kind('redrive', { ...when, after: fc.constantFrom('rest', 0), newKey: fc.boolean() }) },
);

const storyMembers = {
  /** Every run leaves memory whenever it waits. */
  evicts: oneIn(3),
  /** The history starts afresh from its state whenever it can, as a long run's does now and then. */
  restartsHistory: oneIn(4),
  /** The first code that is deployed has its bugs. */
  startsBuggy: oneIn(4),
  /** Which of the truthful repairs the operator prefers, when clearing up at the end. */
  habit: choice,
  /** Whether a day goes by before each of those repairs in turn. */
  delays: fc.array(oneIn(3), { maxLength: 6, size: 'max' }),
  /** Once all is cleared up, what faulted is redriven. */
  redrivesAtLast: oneIn(3),
};

function stories(mostHappenings) {
  const happenings = fc.array(happening, { maxLength: mostHappenings, size: 'max' });
  return fc.array(record({ happenings, ...storyMembers }), { minLength: 1, maxLength: 4, size: 'max' });
}

const language = fc.constantFrom('file', 'typescript');

/** Workflows that charge, and undo their charges if they fail. */
export const chargeScenarios = record({
  language,
  /** All runs are for one order, and build their keys from its id. Otherwise each run has an order of its own. */
  hasBusinessKey: fc.boolean(),
  plan: fc
    .tuple(fc.option(charge, { freq: 3 }), list, check, fc.option(fc.tuple(ship, check), { freq: 2 }))
    .map(([first, middle, last, shipping]) => [...(first ? [first] : []), ...middle, last, ...(shipping ?? [])]),
  stories: stories(8),
});

/** Workflows that ship at once and then pay sellers, so that only repairs can finish what fails. */
export const payoutScenarios = record({
  language,
  hasBusinessKey: oneIn(4),
  plan: payouts(2).map((list) => [{ kind: 'ship', fates: [], via: 'step', retries: 12 }, ...list]),
  stories: stories(3),
});
