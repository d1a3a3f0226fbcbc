import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { afterAll, beforeAll } from 'vitest';
import { startPgBouncer, startPostgres } from '../../scripts/postgres.js';
import { setUp as setUpEngine } from './engine.ts';

/**
 * A server for the tests of one file. With `pooled`, they reach it through PgBouncer in transaction mode. No test here
 * cuts the power, so the server does not wait for the disk.
 */
export function usePostgres({ pooled = false, settings, ...options } = {}) {
  let [pooler, pool] = [];
  const server = {
    /** An address with a schema that nothing has used. */
    newAddress: (parameters = {}, url = pooler?.url ?? server.url) =>
      `${url}?${new URLSearchParams({ schema: `s${randomUUID().replaceAll('-', '')}`, ...parameters })}`,
    /** Gives the rows of a statement, in which `$schema` stands for the schema of the address. */
    async query(address, text, values) {
      const schema = new URL(address).searchParams.get('schema');
      return (await pool.query(text.replaceAll('$schema', `"${schema}"`), values)).rows;
    },
    /** As in engine.ts, in a schema of its own. */
    async setUp({ db = server.newAddress(), ...given } = {}) {
      const world = await setUpEngine({ ...given, db });
      return Object.assign(world, { db, query: (...statement) => server.query(db, ...statement) });
    },
  };
  beforeAll(async () => {
    Object.assign(server, await startPostgres({ settings: { fsync: 'off', ...settings }, ...options }));
    if (pooled) pooler = await startPgBouncer(server);
    pool = new pg.Pool({ connectionString: server.url }).on('error', () => {});
  });
  afterAll(async () => {
    await pool?.end();
    await pooler?.stop();
    await server.stop?.();
  });
  return server;
}
