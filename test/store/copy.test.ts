import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { openEngine } from 'unwind';
import { describe, expect, onTestFinished, test } from 'vitest';
import { copyToPostgres } from '../../src/store/copy/index.ts';
import { openStore } from '../../src/store/open.ts';
import { TYPES } from '../../src/store/postgres/encoding.ts';
import { backUp } from '../../src/store/sqlite/backup.ts';
import { openDatabase } from '../../src/store/sqlite/database.ts';
import { tablesOf } from '../../src/store/sqlite/moved.ts';
import { openFixture, SQLITE_FIXTURES, unpackSqlite } from '../releases/fixtures.ts';
import { RUNS } from '../releases/format-1/runs.js';
import { startUnwind } from '../support/command.ts';
import { file, setUp } from '../support/engine.ts';
import { scratchFolder } from '../support/folder.ts';
import { usePostgres } from '../support/postgres.ts';

const server = usePostgres();

const WAITING = file(`do:
  - charge: { call: charge }
  - wait: { listen: { to: { one: { with: { type: paid } } } } }
  - ship: { call: ship }`);
/** The fixtures' runs, and the child of one. */
const RUN_COUNT = RUNS.length + 1;

function openRaw(path) {
  const db = new Sqlite(path);
  onTestFinished(() => db.close());
  return db;
}

/** How many runs an engine would find there, or why it cannot open the database. */
async function runsIn(db) {
  const store = await openStore(db, { create: false }).catch(({ message }) => message);
  return typeof store === 'string' ? store : store.countRuns({}).finally(() => store.close());
}

/** A closed database with the run `one`, which waits for an event. */
async function waitingRun() {
  const world = await setUp({ workflows: WAITING, replies: { charge: [], ship: [] } });
  await world.start({}, { id: 'one' });
  await expect.poll(() => world.engine.list()).toMatchObject([{ status: 'waiting' }]);
  await world.engine.close();
  return world;
}

test.each(SQLITE_FIXTURES)('the runs of %s finish on PostgreSQL, after a copy that had no key', async (fixture) => {
  const address = server.newAddress();
  expect(await copyToPostgres(unpackSqlite(fixture), address)).toEqual({ destination: address, runs: RUN_COUNT });
  const finish = await openFixture(fixture, address);
  // The long run makes a thousand undos in turn, so only the released format's is finished.
  await Promise.all(RUNS.filter(({ calls }) => fixture === 'format-1' || calls.length < 1000).map(finish));
});

test('every row of every table arrives as it was, and no number is used again', async () => {
  const [path, address] = [unpackSqlite('format-2'), server.newAddress()];
  const db = await openDatabase(path, { create: false });
  onTestFinished(() => db.close());
  const tables = tablesOf(db).filter((table) => !['owners', 'commits'].includes(table));
  // A table that is added later gets rows here too, and fails unless PostgreSQL has it.
  const sampleOf = ({ name, type }, n) => {
    if (type === '') return n === 1 ? Buffer.of(0, 255, 92) : '{"nul":"\\u0000","é":"😀"}';
    return type === 'TEXT'
      ? `${n} "\0\uffff{,}\\ NULL`
      : /(_at|^at|^since)$/.test(name) && type !== 'BIGINT'
        ? n + 0.5
        : name === 'one'
          ? 1
          : 9000 + n;
  };
  for (const table of tables.filter((name) => name !== 'upgrade')) {
    const columns = db.pragma(`table_info(${table})`);
    const insert = db.prepare(`INSERT OR REPLACE INTO ${table} VALUES (${columns.map(() => '?')})`);
    for (const n of [1, 2]) insert.run(columns.map((column) => sampleOf(column, n)));
  }
  db.exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
    INSERT INTO removed_runs SELECT 'removed-' || i, 'completed', i FROM n;
    UPDATE sqlite_sequence SET seq = 20000`);
  await copyToPostgres(path, address);

  const sorted = (rows) => rows.map((row) => JSON.stringify(row, Object.keys(row).sort().concat('data'))).sort();

  const client = new pg.Client({ connectionString: server.url, types: TYPES });
  await client.connect();
  onTestFinished(() => client.end());
  const schema = new URL(address).searchParams.get('schema');
  for (const table of tables) {
    const { rows } = await client.query(`SELECT * FROM ${schema}.${table}`);
    expect(sorted(rows), table).toEqual(sorted(db.prepare(`SELECT * FROM ${table}`).all()));
  }
  const numbered = db.prepare('SELECT name FROM sqlite_sequence').pluck().all();
  const { rows } = await client.query(
    `SELECT nextval(schemaname || '.' || sequencename), sequencename AS name FROM pg_sequences WHERE schemaname = $1`,
    [schema],
  );
  for (const table of numbered) expect(rows.find(({ name }) => name.startsWith(table)).nextval, table).toBe(20_001);
});

test('a command that was waiting is carried out, and a backup still holds its runs', async () => {
  const world = await waitingRun();
  const sender = await world.open({ workflows: [], resume: false });
  await sender.publish({ type: 'paid' });
  await sender.close();
  await backUp(world.db, world.folder.path('backup.db'));
  const [address, restored] = [server.newAddress(), server.newAddress()];
  await copyToPostgres(world.db, address);
  await copyToPostgres(world.folder.path('backup.db'), restored);

  expect(await (await world.open({ db: restored })).list({ held: true })).toMatchObject([{ id: 'one' }]);
  expect(await (await world.open({ db: address })).run('one').carryOn()).toBe('completed');
  expect(world.calls.map(({ step }) => step)).toEqual(['charge', 'ship']);
});

describe('the old file', () => {
  test('says where its runs went, to this version and to the last release, without the password', async () => {
    const [path, address] = [unpackSqlite('format-1'), server.newAddress()];
    await copyToPostgres(path, address.replace('@', ':hunter2@') + '&password=hunter2');
    const whereTo = `runs were moved to ${address} by \`unwind copy\``;
    await expect(openEngine({ db: path })).rejects.toThrow(whereTo);
    // This is how version 0.1 opens a file.
    const opening =
      'SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version';
    expect(() => openRaw(path).prepare(opening)).toThrow(whereTo);
    expect(readFileSync(path).includes('hunter2')).toBe(false);

    expect(await copyToPostgres(path, `${address}&lease=5s`)).toMatchObject({ runs: undefined });
    const [unused, migrated] = [server.newAddress(), (await server.setUp()).db];
    for (const other of [unused, migrated]) await expect(copyToPostgres(path, other)).rejects.toThrow(whereTo);
  });

  test('runs nothing for a process that had it open', async () => {
    const world = await waitingRun();
    const engine = await world.open({ resume: false });
    await copyToPostgres(world.db, server.newAddress());
    const run = engine.run('one');
    for (const act of [() => engine.start('test'), () => run.send({ type: 'paid' }), () => run.carryOn()])
      await expect(act()).rejects.toThrow(/runs were moved to postgres:/);
    expect(world.calls).toHaveLength(1);
  });
});

describe('a copy that is refused changes neither side', () => {
  test('while a process works on the file', async () => {
    const world = await setUp({ workflows: WAITING, replies: { charge: [], ship: [] } });
    const [run, address] = [await world.start(), server.newAddress()];
    await expect(copyToPostgres(world.db, address)).rejects.toThrow(`process ${process.pid} is working on ${world.db}`);
    await run.send({ type: 'paid' });
    expect(await run.carryOn()).toBe('completed');
    expect(await runsIn(address)).toMatch(/has no tables/);
  });

  test('into a schema that is in use, or is not empty', async () => {
    const path = unpackSqlite('format-1');
    const before = readFileSync(path);
    const other = await server.setUp({ workflows: WAITING, replies: { charge: [], ship: [] } });
    await other.start();
    await expect(copyToPostgres(path, other.db)).rejects.toThrow(/a process is working on the database/);
    await other.engine.close();
    await expect(copyToPostgres(path, other.db)).rejects.toThrow(/is not empty \(it has rows in .*runs/);
    expect(await runsIn(other.db)).toBe(1);
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test.each([
    ['CREATE TABLE notes (text)', 'notes.text'],
    ['ALTER TABLE runs ADD COLUMN extra', 'runs.extra'],
  ])('after %s', async (statement, name) => {
    const [path, address] = [unpackSqlite('format-2'), server.newAddress()];
    openRaw(path).exec(statement);
    await expect(copyToPostgres(path, address)).rejects.toThrow(`${path} has ${name}, which`);
    expect([await runsIn(path), await runsIn(address)]).toEqual([RUN_COUNT, 0]);
  });

  test('from a file that is missing, or is no database', async () => {
    const folder = scratchFolder({ 'notes.txt': 'Not a database. '.repeat(20) });
    await expect(copyToPostgres(folder.path('none.db'), server.newAddress())).rejects.toThrow(
      /there is no database at/,
    );
    await expect(copyToPostgres(folder.path('notes.txt'), server.newAddress())).rejects.toThrow(/is not a database/);
  });
});

describe('a copy that is killed', () => {
  /** Kills the command as it sends the last of these statements, which the server gets only if it `arrives`. */
  async function killAt(path, address, statements, arrives) {
    const awaited = [...statements];
    const proxy = createServer((client) => {
      const upstream = connect(server.port, '127.0.0.1').on('close', () => isLast && proxy.emit('settled'));
      let isLast = false;
      for (const socket of [client, upstream]) socket.setNoDelay().on('error', () => {});
      upstream.on('data', (data) => isLast || client.write(data));
      client.on('end', () => upstream.end());
      client.on('data', (data) => {
        if (isLast) return;
        if (awaited.length > 0 && data.includes(awaited[0])) isLast = (awaited.shift(), awaited.length === 0);
        if (!isLast) return upstream.write(data);
        copying.child.kill('SIGKILL');
        upstream.end(arrives ? data : undefined);
      });
    }).listen(0, '127.0.0.1');
    await once(proxy, 'listening');
    const copying = startUnwind(['copy', '--db', path, address.replace(`:${server.port}`, `:${proxy.address().port}`)]);
    const [{ signal }] = await Promise.all([copying.result, once(proxy, 'settled')]);
    proxy.close();
    expect(signal).toBe('SIGKILL');
  }

  const [MOVED, UNFINISHED] = [/runs were moved to/, /is not finished: wait for `unwind copy`, or run it again/].map(
    (text) => expect.stringMatching(text),
  );
  const LAST_COMMIT = ['SET is_finished', 'COMMIT\0'];

  test.each([
    ['among the rows', ['.journal ("'], true, [RUN_COUNT, UNFINISHED]],
    ['between the two commits', LAST_COMMIT, false, [MOVED, UNFINISHED]],
    ['before it hears of the last commit', LAST_COMMIT, true, [MOVED, RUN_COUNT]],
  ])('%s leaves at most one side runnable, and is finished by a second', async (_, statements, arrives, sides) => {
    const [path, address] = [unpackSqlite('format-1'), server.newAddress()];
    await killAt(path, address, statements, arrives);
    expect([await runsIn(path), await runsIn(address)]).toEqual(sides);
    await expect(copyToPostgres(unpackSqlite('format-1'), address)).rejects.toThrow(
      /is taken by a copy of|is not empty/,
    );

    await copyToPostgres(path, address);
    expect([await runsIn(path), await runsIn(address)]).toEqual([MOVED, RUN_COUNT]);
    await (
      await openFixture('format-1', address)
    )(RUNS.find(({ id }) => id === 'order-in-a-step'));
  });

  test('gives the runs back to the file if the schema has been written to since', async () => {
    const [path, address] = [unpackSqlite('format-1'), server.newAddress()];
    await killAt(path, address, LAST_COMMIT, false);
    await server.query(address, `INSERT INTO $schema.undone_keys VALUES ('key', 1)`);
    await expect(copyToPostgres(path, address)).rejects.toThrow(/is not empty/);
    expect([await runsIn(path), await runsIn(address)]).toEqual([RUN_COUNT, 0]);
  });
});
