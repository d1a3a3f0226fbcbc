import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { SimulatedAttempts } from '../../../src/verify/explore/play/attempts.ts';
import { SimulatedRun } from '../../../src/verify/explore/play/simulated-run.ts';
import { scratchFolder } from '../../support/folder.ts';
import { replace } from '../guarantees/replace.ts';
import { playOnBoth } from './agreement.ts';

const numRuns = Number(process.env.UNWIND_TEST_WORKFLOWS ?? 150);
const seed = Number(process.env.UNWIND_TEST_SEED ?? 1);

// The durations are uneven so that a timer and an attempt never end in the same millisecond, when either may be first.
// There are no forks, since the explorer makes parallel attempts one after another.

const retry = { delay: '1130ms', limit: { attempt: { count: 2 } } };
const timeout = { attempt: '3370ms' };
const POLICIES = [
  { retry, timeout },
  { retry: { ...retry, limit: { attempt: { count: 0 } } }, timeout },
  { retry: { ...retry, backoff: { exponential: {} } }, timeout: { ...timeout, after: '5710ms' } },
  { retry, timeout, idempotency: { window: '2210ms' } },
];

const rarely = fc.nat(7).map((number) => number === 7);
const seconds = fc.integer({ min: 1, max: 6 }).map((count) => count * 1000);
const kind = (name, members) => fc.record({ kind: fc.constant(name), ...members }, { noNullPrototype: true });

const step = kind('step', {
  policy: fc.constantFrom(...POLICIES),
  undo: fc.constantFrom('success', 'attempt', 'none'),
  undoBlocks: rarely,
  commit: rarely,
  isDeclined: rarely,
});

const { list } = fc.letrec((tie) => ({
  list: fc.array(tie('node'), { minLength: 1, maxLength: 3 }),
  node: fc.oneof(
    { maxDepth: 2, withCrossShrink: true },
    { weight: 5, arbitrary: step },
    kind('wait', { time: seconds }),
    kind('raise', {}),
    kind('loop', { body: tie('list') }),
    kind('child', { body: tie('list') }),
    { weight: 2, arbitrary: kind('deadline', { body: tie('list'), time: seconds }) },
    { weight: 2, arbitrary: kind('try', { body: tie('list'), other: tie('list'), retry: fc.boolean() }) },
  ),
}));

const schedules = fc.record({
  language: fc.constantFrom('file', 'typescript'),
  plan: fc.tuple(step, list, step).map((parts) => parts.flat()),
  picks: fc.array(fc.oneof(fc.nat(1), fc.nat(7), fc.nat(40)), { minLength: 1, maxLength: 5 }),
});

/** Throws for the first schedule on which the two differ. Returns the faults and outcomes that the schedules met. */
async function compare(options) {
  const folder = scratchFolder();
  const seen = new Set();
  const property = fc.asyncProperty(schedules, async (schedule) => {
    const { explorer, host, turns } = await playOnBoth(schedule, folder);
    expect(explorer, `the explorer and the host differ on ${turns}`).toEqual(host);
    const traits = [
      ...turns.map((turn) => turn.split(':')[0]),
      ...host.outcomes.flatMap((outcome) => [outcome.status, ...Object.keys(outcome).filter((key) => outcome[key])]),
      ...host.incidents,
    ];
    for (const trait of traits) seen.add(trait);
  });
  await fc.assert(property, { seed, numRuns, unbiased: true, includeErrorInReport: true, ...options });
  return seen;
}

afterEach(() => vi.restoreAllMocks());

test(
  `the explorer and the embedded host agree on ${numRuns} generated schedules`,
  { timeout: numRuns * 2000 },
  async () => {
    const seen = await compare();
    if (process.env.UNWIND_TEST_WORKFLOWS ?? process.env.UNWIND_TEST_SEED) return;
    const expected = [
      ...['refused', 'down', 'lost', 'silent', 'late', 'hangs', 'crash', 'kept', 'cancel'],
      ...['succeeded', 'failed', 'cancelled', 'stuck', 'keptUntil', 'unknownSince', 'abandoned', 'interrupted'],
      ...['failed-undo', 'unknown-outcome'],
    ];
    expect(expected.filter((trait) => !seen.has(trait))).toEqual([]);
  },
);

const without = (member) => () =>
  replace(SimulatedRun, 'record', (real, facts) => {
    if (facts.outcome) facts.outcome[member] = undefined;
    real(facts);
  });

test.each([
  ['forgets how long a key is kept', without('keptUntil')],
  ['forgets that an outcome is unknown', without('unknownSince')],
  ['retries ahead of a timer that is due first', () => replace(SimulatedAttempts, 'dueAt', () => 0)],
])('the comparison fails if the explorer %s', { timeout: numRuns * 2000 }, async (_, sabotage) => {
  sabotage();
  await expect(compare({ endOnFailure: true })).rejects.toThrow('the explorer and the host differ');
});
