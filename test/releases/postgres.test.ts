import { readdirSync } from 'node:fs';
import pg from 'pg';
import { expect, test } from 'vitest';
import { MIGRATIONS } from '../../src/store/postgres/schema.ts';
import { usePostgres } from '../support/postgres.ts';
import { openFixture, unpack } from './fixtures.ts';
import { RUNS } from './format-1/runs.js';

const server = usePostgres();
const FIXTURES = readdirSync(new URL('.', import.meta.url)).filter((name) => /^postgres-\d+$/.test(name));

async function restore(fixture) {
  // A dump changes the settings of its connection, so it gets one of its own.
  const client = new pg.Client(server.url);
  await client.connect();
  await client.query(`DROP SCHEMA IF EXISTS unwind CASCADE; ${unpack(fixture, 'runs.sql.gz')}`);
  // The owners are dead, whatever this machine's clock says.
  await client.query(`UPDATE unwind.owners SET lease_until = now() - interval '1 minute'`);
  await client.end();
}

test('each format has a fixture', () => {
  expect(FIXTURES).toHaveLength(MIGRATIONS.length);
});

test.each(FIXTURES)('a schema of %s opens, and its runs finish', async (fixture) => {
  await restore(fixture);
  const finish = await openFixture(fixture, server.url);
  await Promise.all(RUNS.map(finish));
});
