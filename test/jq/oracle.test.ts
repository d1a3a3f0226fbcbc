import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Json } from '../../src/core/json.ts';
import { run } from './helpers.ts';
import { askJq } from './oracle.ts';
import { accumulations, inputs, programs } from './programs.ts';

// JQ_SEED and JQ_RUNS widen the search; a failure prints its seed.
const seed = Number(process.env.JQ_SEED ?? 1);
const numRuns = Number(process.env.JQ_RUNS ?? 150);

/** For each input, the outputs and then whether an error followed them. The wording of errors differs by version. */
async function agree(program: string, values: Json[]): Promise<void> {
  const observed = `map([try ((${program}) | [.]) catch "error"])`;
  const expected: unknown = JSON.parse(await askJq(observed, values));
  expect(JSON.stringify(run(observed, values)[0])).toBe(JSON.stringify(expected));
}

test('generated programs give what jq gives', async () => {
  await fc.assert(fc.asyncProperty(programs, fc.array(inputs, { minLength: 1, maxLength: 6 }), agree), {
    seed,
    numRuns,
  });
});

test('a reduce that changes its state in place gives what jq gives', async () => {
  await fc.assert(fc.asyncProperty(accumulations, fc.constant<Json[]>([null]), agree), { seed, numRuns });
});
