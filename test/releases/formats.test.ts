import { test } from 'vitest';
import { openFixture, SQLITE_FIXTURES, unpackSqlite } from './fixtures.ts';
import { RUNS } from './format-1/runs.js';

const CASES = SQLITE_FIXTURES.flatMap((fixture) => RUNS.map((run) => ({ fixture, ...run })));

test.each(CASES)('a database of $fixture opens, and its run $id finishes', async ({ fixture, ...run }) => {
  const finish = await openFixture(fixture, unpackSqlite(fixture));
  await finish(run);
});
