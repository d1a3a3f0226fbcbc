import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { scratchFolder } from '../../../support/folder.ts';
import { chargeScenarios, payoutScenarios } from './generate.ts';
import { play } from './trial.ts';

const QUICK = 250;
const total = Number(process.env.UNWIND_TEST_WORKFLOWS ?? QUICK);
const seed = Number(process.env.UNWIND_TEST_SEED ?? 1);

/** What each search must have gone through, so that one which has become too tame fails. */
const CHARGE_TRAITS = [
  ...['file', 'typescript'].flatMap((language) =>
    ['whole', 'undone', 'in front of an operator'].map((verdict) => `${language} ${verdict}`),
  ),
  ...['success repeated', 'error repeated', 'key busy', 'key forgotten', 'key reused with other parameters'],
  ...['charge', 'refund'].flatMap((action) =>
    ['replyLost', 'brokeAfter', 'arrivesLate', 'endsLate', 'outage'].map((fate) => `${action} ${fate}`),
  ),
  ...['via http', 'via step', 'reference randomUUID', 'reference random', 'reference date', 'child', 'evicted'],
  ...['crash during a request', 'crash, and a deploy of prices', 'crash, and a deploy of bug'],
  ...['duplicate side by side', 'duplicate afterwards', 'duplicate a day later'],
  'one duplicate failed, and one completed',
  ...['retry step', 'retry unknown-outcome', 'retry failed-undo', 'retry failed-undo with a new key'],
  ...['resolve step succeeded', 'resolve unknown-outcome succeeded', 'resolve unknown-outcome failed'],
  ...['failed-undo undone by hand', 'unknown-outcome undone by hand'],
  ...['cancel', 'cancel by force', 'redrive', 'redrive with a new key', 'redrive refused'],
];

const PAYOUT_TRAITS = [
  ...['file whole', 'typescript whole', 'child', 'key seen before', 'key forgotten', 'paid out by hand'],
  ...['retry unknown-outcome', 'resolve unknown-outcome'],
  ...['resolve unknown-outcome succeeded', 'resolve unknown-outcome failed'],
  ...['retry past-commit', 'retry past-commit with a new key', 'resolve past-commit succeeded'],
  ...['resolve past-commit', 'redrive after giving up'],
];

describe.each([
  ['charge', chargeScenarios, 0.8, CHARGE_TRAITS],
  ['pay out', payoutScenarios, 0.2, PAYOUT_TRAITS],
])('workflows that %s', (_, scenarios, share, expected) => {
  const numRuns = Math.ceil(total * share);

  test(
    `${numRuns} of them leave each order whole, undone or in front of an operator`,
    { timeout: 120_000 + numRuns * 1000 },
    async () => {
      const folder = scratchFolder();
      const seen = new Set();
      let stories = 0;
      const note = ({ traits }) => {
        stories++;
        for (const trait of traits) seen.add(trait);
      };
      const property = fc.asyncProperty(scenarios, (scenario) => play(scenario, folder, note));
      await fc.assert(property, { seed, numRuns, unbiased: true, includeErrorInReport: true });

      if (total >= QUICK) expect(expected.filter((trait) => !seen.has(trait))).toEqual([]);
      if (process.env.UNWIND_TEST_WORKFLOWS)
        console.log(`the ledger was right in ${stories} stories, with seed ${seed}`);
    },
  );
});
