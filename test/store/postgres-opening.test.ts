import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { inspect } from 'node:util';
import pg from 'pg';
import { openEngine } from 'unwind';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../../scripts/temporal.js';
import { copyToPostgres } from '../../src/store/copy/index.ts';
import { openStore } from '../../src/store/open.ts';
import { migratePostgres } from '../../src/store/postgres/index.ts';
import { unpackSqlite } from '../releases/fixtures.ts';
import { file, setUp } from '../support/engine.ts';
import { usePostgres } from '../support/postgres.ts';

const PASSWORD = 'hunter2';
const server = usePostgres({ rules: ['host all guarded 127.0.0.1/32 scram-sha-256'] });

const SAGA = {
  workflows: file(`do:
  - charge: { call: charge }
  - wait: { listen: { to: { one: { with: { type: paid } } } } }
  - done: { set: { cents: 900 } }`),
  replies: { charge: [] },
};

async function playSaga({ engine, start }) {
  const run = await start();
  await run.send({ type: 'paid' });
  expect(await run.result()).toEqual({ cents: 900 });
  expect(await engine.list()).toMatchObject([{ id: run.id, status: 'completed' }]);
}

const as = (user, address) => address.replace('//unwind@', `//${user}@`);

/** The message with which the database is refused. Nothing that the error holds has the password. */
async function refusalOf(db) {
  const error = await openEngine({ db }).then(
    (engine) => engine.close(),
    (thrown) => thrown,
  );
  expect(error?.name).toBe('EngineError');
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain(PASSWORD);
  return error.message;
}

function newPool(options = {}) {
  const pool = new pg.Pool({ connectionString: server.url, ...options });
  onTestFinished(() => pool.end());
  return pool;
}

test('several stores that open an empty database at once create its tables once', async () => {
  const address = server.newAddress();
  const stores = await Promise.all(Array.from({ length: 6 }, () => openStore(address, { create: true })));
  await Promise.all(stores.map((store) => store.close()));
  expect(await server.query(address, 'SELECT * FROM $schema.format')).toHaveLength(1);
});

describe('roles', () => {
  test('one that cannot create tables is told to migrate, and works with what that grants', async () => {
    const address = server.newAddress();
    await server.query(address, 'CREATE ROLE "App" LOGIN; CREATE SCHEMA $schema; CREATE TABLE $schema.orders ()');
    const advice = /permission denied.*`unwind migrate`.*--grant ROLE/;
    expect(await refusalOf(as('App', address))).toMatch(advice);
    expect(await migratePostgres(address, [])).toMatchObject({ from: 0, to: 1 });
    expect(await refusalOf(as('App', address))).toMatch(advice);

    await server.query(address, 'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA $schema FROM PUBLIC');
    expect(await migratePostgres(address, ['App'])).toMatchObject({ from: 1, to: 1 });
    await copyToPostgres(unpackSqlite('format-1'), as('App', address));
    const { start } = await server.setUp({ ...SAGA, db: as('App', address), resume: false });
    const run = await start();
    await run.send({ type: 'paid' });
    expect(await run.result()).toEqual({ cents: 900 });
    expect(await server.query(address, `SELECT has_table_privilege('App', '$schema.orders', 'SELECT') AS may`)).toEqual(
      [{ may: false }],
    );

    await expect(migratePostgres(address, ['nobody'])).rejects.toThrow('"nobody": there is no such role');
    await expect(migratePostgres(as('App', address), ['App'])).rejects.toThrow(/connect as the role that owns/);
  });

  test('a password comes from the address or from PGPASSWORD, and a wrong one is not shown', async () => {
    const address = server.newAddress();
    await server.query(address, `CREATE ROLE guarded LOGIN SUPERUSER PASSWORD 'p/@ss'`);
    const guarded = as('guarded', address);
    for (const wrong of [as(`guarded:${PASSWORD}`, address), `${guarded}&password=${PASSWORD}`, guarded])
      expect(await refusalOf(wrong)).toMatch(/Check the user, and the password/);
    await (await openEngine({ db: as('guarded:p%2F%40ss', address) })).close();
    // The form that addresses of Unix sockets take.
    await (
      await openEngine({ db: `postgres://guarded:p%2F%40ss@/postgres?host=127.0.0.1&port=${server.port}` })
    ).close();

    onTestFinished(() => vi.unstubAllEnvs());
    vi.stubEnv('PGPASSWORD', 'p/@ss').stubEnv('UNWIND_DB', guarded);
    await (await openEngine()).close();
  });
});

describe('a clear refusal', () => {
  test.each([
    [`postgress://app:${PASSWORD}@127.0.0.1:1/shop`, /postgres:\/\/ address, and not postgress:\/\//],
    [`jdbc:postgresql://127.0.0.1:1/shop?password=${PASSWORD}`, /and not jdbc:postgresql:\/\//],
    [`postgres//app:${PASSWORD}@127.0.0.1:1/shop`, /and not an address of another form/],
    [`app:${PASSWORD}@127.0.0.1:1/shop`, /and not an address of another form/],
    [`"postgres://app:${PASSWORD}@127.0.0.1:1/shop"`, /and not an address of another form/],
    [`host=127.0.0.1 port=1 password=${PASSWORD}`, /and not an address of another form/],
    [`postgres:/app:${PASSWORD}@127.0.0.1:1/shop`, /is not of the form postgres:\/\/USER/],
    [`postgres://app:${PASSWORD}@127.0.0.1:port/shop`, /is not of the form/],
    ...['/', '?', '#'].map((sign) => [`postgres://127.0.0.1:1${sign}${PASSWORD}@127.0.0.1/shop`, /Percent-encode/]),
    [`postgres://app:${PASSWORD}@127.0.0.1:1/shop?shema=runs`, /no parameter "shema". Did you mean "schema"/],
    [`postgres://app:${PASSWORD}@127.0.0.1:1/shop?schema=a"b`, /the name of a schema has letters/],
    ['', /and not empty/],
  ])('of the address %s', async (address, message) => {
    expect(await refusalOf(address)).toMatch(message);
  });

  test('of a port where nothing listens, and of a database that does not exist', async () => {
    const port = await freePort();
    expect(await refusalOf(`postgres://app:${PASSWORD}@127.0.0.1:${port}/shop`)).toContain(
      `the database postgres://app@127.0.0.1:${port}/shop cannot be used: connect ECONNREFUSED`,
    );
    expect(await refusalOf(server.url.replace(/postgres$/, 'shop'))).toMatch(
      /"shop" does not exist. Create the database/,
    );
  });

  test('of a server that is silent, from the start or after the handshake', async () => {
    // AuthenticationOk and ReadyForQuery, as a pooler sends them before it has a server.
    const handshake = Buffer.from('R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I');
    const sockets = [];
    const [mute, pooler] = await Promise.all(
      ['', handshake].map(async (greeting) => {
        const silent = createServer((socket) => sockets.push(socket.once('data', () => socket.write(greeting))));
        await once(silent.listen(0, '127.0.0.1'), 'listening');
        onTestFinished(() => void silent.close());
        return `postgres://app:${PASSWORD}@127.0.0.1:${silent.address().port}/shop`;
      }),
    );
    const messages = await Promise.all([mute, pooler, newPool({ connectionString: mute })].map(refusalOf));
    for (const socket of sockets) socket.destroy();
    for (const message of messages) expect(message).toMatch(/cannot be used: no answer came within 5 s/);
  });

  test('of a newer schema', async () => {
    const address = server.newAddress();
    await migratePostgres(address, []);
    await server.query(address, 'UPDATE $schema.format SET version = 99');
    expect(await refusalOf(address)).toMatch(/from a newer version of Unwind \(its format is 99.*upgrade Unwind/);
  });

  test.each(['runs (id integer)', 'format (name text)', 'format AS SELECT 1 AS version'])(
    "of another program's table %s",
    async (table) => {
      const address = server.newAddress();
      await server.query(address, `CREATE SCHEMA $schema; CREATE TABLE $schema.${table}`);
      expect(await refusalOf(address)).toMatch(/is another program's, and was left as it is/);
      const schema = new URL(address).searchParams.get('schema');
      expect(await server.query(address, 'SELECT FROM pg_tables WHERE schemaname = $1', [schema])).toHaveLength(1);
    },
  );

  test('of a schema that was renamed', async () => {
    const [before, after] = ['Before', 'after'].map((schema) => server.newAddress({ schema }));
    await migratePostgres(before, []);
    await (await openEngine({ db: before })).close();
    await server.query(before, 'ALTER SCHEMA $schema RENAME TO after');
    expect(await refusalOf(after)).toContain('its schema was renamed. Name it "Before" again');
  });

  test('of a role that is read-only', async () => {
    const address = server.newAddress({ options: '-c default_transaction_read_only=on' });
    expect(await refusalOf(address)).toMatch(/it is read-only/);
  });
});

describe("the application's pool", () => {
  test('holds the schema unwind or another, is left open, and has no listener left on it', async () => {
    const pool = newPool();
    await pool.query('DROP SCHEMA IF EXISTS unwind CASCADE');
    for (const [db, schema] of [
      [pool, 'unwind'],
      [{ pool, schema: 'Shop-runs' }, '"Shop-runs"'],
    ]) {
      const world = await setUp({ ...SAGA, db });
      await playSaga(world);
      await world.engine.close();
      expect((await pool.query(`SELECT status FROM ${schema}.runs`)).rows).toEqual([{ status: 'completed' }]);
      expect([pool.listenerCount('error'), pool.totalCount - pool.idleCount]).toEqual([0, 0]);
    }
  });

  test('may have type parsers of its own, which stay', async () => {
    const pool = newPool({ types: { getTypeParser: () => (text) => ({ parsed: text }) } });
    await playSaga(await setUp({ ...SAGA, db: { pool, schema: 'parsed' } }));
    expect((await pool.query('SELECT 1 AS one')).rows).toEqual([{ one: { parsed: '1' } }]);
  });

  test('is refused with one connection, or with an option that does not exist', async () => {
    expect(await refusalOf(newPool({ max: 1 }))).toMatch(/`max` of 2 or more/);
    expect(await refusalOf({ pool: newPool(), shema: 'runs' })).toMatch(/Did you mean "schema"/);
    expect(await refusalOf(new pg.Client(server.url))).toMatch(/a Pool of the package pg/);
  });
});

// It comes last, since the server stays a standby.
test('a standby is refused', async () => {
  const address = server.newAddress();
  await migratePostgres(address, []);
  await server.restart({ whileDown: () => writeFileSync(join(server.dataFolder, 'standby.signal'), '') });
  expect(await refusalOf(address)).toMatch(/the server is a standby.*Connect to the primary/);
});
