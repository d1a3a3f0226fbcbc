import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scratchFolder } from '../../support/folder.ts';
import { crashEverywhere } from './crash.ts';
import { scenarios } from './generate.ts';

const numRuns = Number(process.env.UNWIND_TEST_WORKFLOWS ?? 30);
const seed = Number(process.env.UNWIND_TEST_SEED ?? 1);

/** What a trial went through, so that a search which has become too tame fails. */
function* traitsOf({ scenario, lives, world }) {
  const views = lives.at(-1).left;
  yield scenario.language;
  yield* lives.map(({ code }) => `${code} code`);
  yield* views.flatMap(({ status, incidents }) => [status, ...incidents.map(({ kind }) => kind)]);
  yield* views.flatMap(({ attempts }) => attempts.map(({ outcome, undo }) => `${undo ? 'undo' : 'step'} ${outcome}`));
  if (views.length > 1) yield 'child';
  if (world.calls.some(({ step, input, life }) => step === 'woke' && input.due < life.startedAt)) yield 'overdue timer';
}

test(
  `${numRuns} generated workflows keep the guarantees through a crash at every write`,
  { timeout: numRuns * 30_000 },
  async () => {
    const folder = scratchFolder();
    const seen = new Set();
    let trials = 0;
    const note = (trial) => {
      trials++;
      for (const trait of traitsOf(trial)) seen.add(trait);
    };
    const property = fc.asyncProperty(scenarios, (scenario) => crashEverywhere(scenario, folder, note));
    await fc.assert(property, { seed, numRuns, unbiased: true });

    if (process.env.UNWIND_TEST_WORKFLOWS ?? process.env.UNWIND_TEST_SEED)
      return console.log(`${trials} crashed runs kept the guarantees`);
    const expected = [
      ...['file', 'typescript', 'child', 'completed', 'faulted', 'cancelled', 'failed-undo', 'unknown-outcome'],
      ...['step crashed', 'undo crashed', 'overdue timer', 'mismatched code', 'correct code'],
    ];
    expect(expected.filter((trait) => !seen.has(trait))).toEqual([]);
  },
);
