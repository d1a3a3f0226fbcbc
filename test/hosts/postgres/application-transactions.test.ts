import { randomBytes } from 'node:crypto';
import { drizzle } from 'drizzle-orm/node-postgres';
import { CamelCasePlugin, Kysely, ParseJSONResultsPlugin, PostgresDialect } from 'kysely';
import { aesGcmCodec } from 'unwind';
import { workflow } from 'unwind/workflow';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { file, setUp as setUpOnSqlite } from '../../support/engine.ts';
import { usePostgres } from '../../support/postgres.ts';
import { begin, connect, poolOn, schemaOf } from './application.ts';

const ORDER = file("do: [ { charge: { call: charge, with: '${ . }' } } ]", { name: 'order' });
const ORDER_IN_CODE = { order: workflow((run, order) => run.steps.charge(order)) };
const COLLECT = file(
  `do: [ { wait: { listen: { to: { any: [ { with: { type: item } } ], until: { one: { with: { type: end } } } } } } } ]`,
  { name: 'order' },
);
const COLLECT_IN_CODE = {
  order: workflow(async (run) => [await run.receive('item'), await run.receive('item')]),
};
const replies = { charge: [(order) => order] };
const newCodec = () => aesGcmCodec(`k:${randomBytes(32).toString('base64')}`);
const countStaged = async (world) => (await world.query('SELECT FROM $schema.staged')).length;
const allMoved = (world) => vi.waitFor(async () => expect(await countStaged(world)).toBe(0), { timeout: 90_000 });

const direct = usePostgres();
const pooled = usePostgres({ pooled: true });

test('a start keeps its tags, even if a process without the workflow is the one that stores it', async () => {
  const order = workflow({ tags: ({ customer }) => ({ customer }) }, () => null);
  const codec = newCodec();
  const world = await direct.setUp({ workflows: { order }, codec, resume: false });
  const transaction = await begin(world.db);
  await world.start({ customer: 'c1' }, { id: 'a', transaction, tags: { channel: 'web' } });
  const other = await world.reopen({ workflows: [] });
  await transaction.query('COMMIT');
  const tags = { customer: 'c1', channel: 'web' };
  expect(await other.run('a').show()).toMatchObject({ status: 'pending', tags });
  expect(await other.list({ tags })).toMatchObject([{ id: 'a' }]);
});

test('starts get a lock in the order of the calls, even if a process without the workflow stores them', async () => {
  const order = workflow({ lock: () => 'seller' }, (run, number) => run.steps.charge(number));
  const world = await direct.setUp({ workflows: { order }, replies, codec: newCodec(), resume: false });
  const transaction = await begin(world.db);
  const numbers = Array.from({ length: 12 }, (_, index) => index);
  for (const number of numbers) await world.start(number, { id: `r${number}`, transaction });
  const other = await world.reopen({ workflows: [] });
  await transaction.query('COMMIT');
  expect((await other.run('r5').show()).waitingForLock).toEqual({ key: 'seller', heldBy: 'r0' });
  // The holder must give the key up, although its code never asked for it.
  await other.run('r0').cancel({ force: true });
  await Promise.all([world.open({ resume: true }), world.open({ resume: true })]);
  await world.called('charge', numbers.length - 1);
  expect(world.calls.map(({ input }) => input)).toEqual(numbers.slice(1));
});

describe.each([
  ['a workflow file', direct, ORDER, COLLECT],
  ['TypeScript through PgBouncer', pooled, ORDER_IN_CODE, COLLECT_IN_CODE],
])('%s', (_, server, order, collect) => {
  test('a run starts if and only if its transaction and savepoint commit', async () => {
    const world = await server.setUp({ workflows: order, replies });
    const transaction = await begin(world.db);
    await world.start({ id: 'rolled back' }, { id: 'a', transaction });
    await transaction.query('ROLLBACK; BEGIN; SAVEPOINT s');
    await world.start({ id: 'savepoint' }, { id: 'a', transaction });
    await transaction.query('ROLLBACK TO s');
    const input = { id: "kept \0 \ud800 ' FROM runs" };
    const run = await world.start(input, { id: "it's \uffff", transaction });
    await expect(run.show()).rejects.toMatchObject({ code: 'not-found' });
    await transaction.query('COMMIT');
    expect(await run.result()).toEqual(input);
    expect([world.calls.length, await world.engine.count()]).toEqual([1, 1]);
  });

  test('messages follow their start, in order, and only if committed', async () => {
    const world = await server.setUp({ workflows: collect });
    const transaction = await begin(world.db);
    const run = await world.start({}, { transaction });
    await run.send({ type: 'item', data: 1 }, { transaction });
    await transaction.query('COMMIT; BEGIN');
    await run.send({ type: 'item', data: 'dropped' }, { transaction });
    await transaction.query('ROLLBACK; BEGIN');
    await run.send({ type: 'item', data: 2 }, { transaction });
    await run.send({ type: 'end' }, { transaction });
    await transaction.query('COMMIT');
    expect(await run.result()).toEqual([1, 2]);
  });

  test('a process without the workflow starts the run, after its file was pruned and its starter has gone', async () => {
    const world = await server.setUp({ workflows: order, replies });
    const transaction = await begin(world.db);
    await world.start({ id: 7 }, { id: 'a', transaction });
    await world.engine.prune({ olderThan: 0 });
    await world.reopen({ workflows: [] });
    await world.engine.prune({ olderThan: 0 });
    await transaction.query('COMMIT');
    await allMoved(world);
    expect([(await world.engine.list()).length, world.calls]).toEqual([1, []]);
    // A run is pinned to its file, so the worker's own may differ.
    await world.reopen({
      workflows: order === ORDER ? file('do: [ { a: { set: { a: 1 } } } ]', { name: 'order' }) : order,
    });
    expect(await world.engine.run('a').result()).toEqual({ id: 7 });
  });

  test('the transactions of Drizzle and Kysely are taken as they are', async () => {
    const db = server.newAddress();
    const pool = poolOn(db);
    const world = await server.setUp({ db, workflows: order, replies });
    const plugins = [new CamelCasePlugin(), new ParseJSONResultsPlugin()];
    const kysely = new Kysely({ dialect: new PostgresDialect({ pool }), plugins });
    const libraries = {
      drizzle: [drizzle(pool), (work) => drizzle(pool).transaction(work)],
      kysely: [kysely, (work) => kysely.transaction().execute(work)],
    };
    for (const [id, [outside, inside]] of Object.entries(libraries)) {
      const start = (input) => (transaction) => world.start(input, { id, transaction });
      const failing = (transaction) => start({})(transaction).then(() => Promise.reject(new Error('no stock')));
      await expect(inside(failing)).rejects.toThrow('no stock');
      await expect(start({})(outside)).rejects.toThrow('is not inside a transaction');
      expect(await (await inside(start({ id: "'$1" }))).result()).toEqual({ id: "'$1" });
      await expect(inside(start({ id: 2 }))).rejects.toMatchObject({ code: 'conflict' });
    }
    expect(world.calls).toHaveLength(2);
  });
});

describe('events', () => {
  test('those published with or after the start reach the run, from any process', async () => {
    const world = await pooled.setUp({ workflows: COLLECT });
    const other = await world.open({ workflows: [], resume: false });
    const transaction = await begin(world.db);
    await world.engine.publish({ type: 'item', data: 'before' }, { transaction });
    const run = await world.start({}, { transaction });
    await world.engine.publish({ type: 'item', data: 'with' }, { transaction });
    await transaction.query('SAVEPOINT s');
    await world.engine.publish({ type: 'item', data: 'dropped' }, { transaction });
    await transaction.query('ROLLBACK TO s; COMMIT');
    await other.publish({ type: 'item', data: 'after' });
    await other.publish({ type: 'end' });
    expect(await run.result()).toEqual(['with', 'after']);
  });

  test('a receive matches an event that overtook the commit, and one that was published in the transaction', async () => {
    const hear = (run) => run.receive('paid', { match: { id: 7 } });
    const world = await direct.setUp({
      workflows: { order: workflow(async (run) => [await hear(run), await hear(run)]) },
    });
    const transaction = await begin(world.db);
    const run = await world.start({}, { transaction });
    await world.engine.publish({ type: 'paid', data: { id: 7, n: 1 } });
    await world.engine.publish({ type: 'paid', data: { id: 7, n: 2 } }, { transaction });
    await transaction.query('COMMIT');
    expect((await run.result()).map(({ n }) => n).sort()).toEqual([1, 2]);
  });

  test('a correlated reply that overtakes the commit is kept for the run', async () => {
    const filter = "{ with: { type: paid }, correlate: { id: { from: .data.id, expect: '${ .id }' } } }";
    const world = await direct.setUp({ workflows: file(`do: [ { wait: { listen: { to: { one: ${filter} } } } } ]`) });
    await world.start({ id: 1 });
    const transaction = await begin(world.db);
    const run = await world.start({ id: 2 }, { transaction });
    await world.engine.publish({ type: 'paid', data: { id: 2 } });
    await transaction.query('COMMIT');
    expect(await run.result()).toEqual([{ id: 2 }]);
  });

  test('three processes move each row once, however the transactions overtake each other', async () => {
    const world = await direct.setUp({ workflows: COLLECT });
    const engines = [world.engine, await world.open(), await world.open()];
    const run = await world.start();
    const [slow, quick] = [await begin(world.db), await begin(world.db)];
    await run.send({ type: 'item', data: 'slow' }, { transaction: slow });
    const numbers = Array.from({ length: 120 }, (_, index) => index);
    for (const data of numbers) await run.send({ type: 'item', data }, { transaction: quick });
    for (const transaction of [quick, slow]) {
      await transaction.query('COMMIT');
      await Promise.all(engines.map((engine) => engine.publish({ type: 'other' })));
    }
    await run.send({ type: 'end' });
    expect(await run.result()).toEqual([...numbers, 'slow']);
    const history = await world.query(`SELECT last_value FROM $schema.commands_id_seq`);
    expect(Number(history[0].last_value)).toBe(numbers.length + 2);
  });
});

describe('an open transaction', () => {
  test.each(['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'])('at %s holds up nothing', async (isolation) => {
    const world = await direct.setUp({ workflows: COLLECT });
    const transactions = [await begin(world.db, isolation), await begin(world.db, isolation)];
    for (const [index, transaction] of transactions.entries()) await world.start({}, { id: `${index}`, transaction });
    expect(
      await world.query(`SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = $1`, [transactions[0].processID]),
    ).toEqual([]);
    const same = await world.start({}, { id: '0' });
    await same.send({ type: 'end' });
    await same.result();
    const newer = await world.start();
    await world.engine.prune({ olderThan: '1d' });
    for (const transaction of transactions) await transaction.query('COMMIT');

    const [transaction] = transactions;
    await transaction.query(`BEGIN ISOLATION LEVEL ${isolation}; SELECT 1`);
    const newest = await world.start();
    for (const run of [newer, newest]) await run.send({ type: 'end' }, { transaction });
    await transaction.query('COMMIT');
    expect([await newer.result(), await newest.result(), await world.engine.count()]).toEqual([[], [], 4]);
  });

  test('on every free connection of a shared pool does not deadlock', async () => {
    const address = direct.newAddress();
    const pool = poolOn(address, { max: 3 });
    const world = await direct.setUp({ db: { pool, schema: schemaOf(address) }, workflows: COLLECT, resume: false });
    const clients = [await pool.connect(), await pool.connect()];
    for (const [index, transaction] of clients.entries()) {
      await transaction.query('BEGIN');
      const run = await world.start({}, { id: `${index}`, transaction });
      await run.send({ type: 'item', data: index }, { transaction });
      await expect(world.engine.run('none').send({ type: 'item' }, { transaction })).rejects.toThrow('no run "none"');
      await world.engine.publish({ type: 'other' }, { transaction });
    }
    for (const client of clients) await client.query('COMMIT');
    for (const client of clients) client.release();
    const run = world.engine.run('1');
    await run.send({ type: 'end' });
    expect([await run.carryOn(), await run.result()]).toEqual(['completed', [1]]);
  });
});

describe('refusals', () => {
  test('leave the transaction usable, and write nothing', async () => {
    const world = await direct.setUp({ workflows: ORDER, replies });
    await world.query('CREATE DATABASE other');
    const elsewhere = world.db.replace(/\/\w+\?/, '/other?');
    await world.open({ db: elsewhere });
    const foreign = await begin(elsewhere);
    for (const [transaction, message] of [
      [poolOn(world.db), 'is a Pool'],
      [await connect(world.db), 'is not inside a transaction'],
      [foreign, 'another database'],
      [null, 'is a client of the package pg'],
      [true, 'is a client of the package pg'],
    ]) {
      await expect(world.start({}, { transaction })).rejects.toMatchObject({
        code: 'invalid',
        message: expect.stringContaining(message),
      });
      await expect(world.engine.publish({ type: 'a' }, { transaction })).rejects.toThrow(message);
    }
    await foreign.query('SELECT 1');
    await expect(world.start({}, { transaction: foreign, virtualTime: true })).rejects.toThrow('not both');
    await expect(world.engine.publish({ type: 'a' }, { trasaction: foreign })).rejects.toThrow('has no option');
    expect([await countStaged(world), await world.engine.count()]).toEqual([0, 0]);
  });

  test('SQLite takes no transaction', async () => {
    const { engine, start } = await setUpOnSqlite({ workflows: COLLECT });
    const [run, options] = [await start(), { transaction: await begin(direct.url) }];
    for (const call of [
      () => start({}, options),
      () => run.send({ type: 'a' }, options),
      () => engine.publish({ type: 'a' }, options),
    ])
      await expect(call()).rejects.toThrow("needs an engine whose `db` is the application's PostgreSQL");
  });

  test('a known id with another input is a conflict where it can be seen, and is logged where not', async () => {
    const world = await direct.setUp({ workflows: ORDER, replies });
    const [first, second] = [await begin(world.db), await begin(world.db)];
    const start = (id, transaction) => world.start({ id }, { id: 'a', transaction });
    await start(1, first);
    await start(1, first);
    await expect(start(2, first)).rejects.toMatchObject({ code: 'conflict' });
    await start(3, second);
    await first.query('COMMIT; BEGIN');
    await expect(start(4)).rejects.toMatchObject({ code: 'conflict' });
    await second.query('COMMIT');
    await world.logged(/started nothing: the run "a" already exists, with another input/);
    expect([await world.engine.run('a').result(), world.calls.length]).toEqual([{ id: 1 }, 1]);
    await expect(world.engine.run('a').send({ type: 'a' }, { transaction: first })).rejects.toThrow(
      'has already ended',
    );
    await expect.poll(() => world.engine.prune({ olderThan: 0 })).toBe(1);
    await expect(start(1, first)).rejects.toMatchObject({ code: 'removed' });
  });
});

test("a start in a transaction passes through the workflow's schema, and can be repeated", async () => {
  const input = z.object({ cents: z.number(), ticket: z.string().default(() => crypto.randomUUID()) });
  const world = await direct.setUp({ workflows: { order: workflow({ input }, (_, order) => order) } });
  const transaction = await begin(world.db);
  await expect(world.start({ cents: 'ten' }, { id: 'a', transaction })).rejects.toThrow('its schema: cents: ');
  const run = await world.start({ cents: 10 }, { id: 'a', transaction });
  await world.start({ cents: 10 }, { id: 'a', transaction });
  await transaction.query('COMMIT');
  const order = await run.result();
  expect(order).toEqual({ cents: 10, ticket: expect.any(String) });
  expect(await (await world.start({ cents: 10 }, { id: 'a' })).result()).toEqual(order);
});

test('a staged start that a restore brings back keeps its idempotency keys', async () => {
  const world = await direct.setUp({ workflows: ORDER, replies });
  const transaction = await begin(world.db);
  await world.start({}, { id: 'a', transaction });
  const schema = schemaOf(world.db);
  await transaction.query(`CREATE TABLE ${schema}.dump AS TABLE ${schema}.staged; COMMIT`);
  await world.engine.run('a').result();
  await world.engine.close();
  await world.query('TRUNCATE $schema.runs, $schema.journal; INSERT INTO $schema.staged TABLE $schema.dump');
  await (await world.open()).run('a').result();
  expect(world.calls[1].key).toBe(world.calls[0].key);
});

test('staged rows are encrypted, and wait for a process that has the key', async () => {
  const codec = newCodec();
  const world = await direct.setUp({ workflows: COLLECT, codec });
  const transaction = await begin(world.db);
  await world.start({}, { id: 'earlier' });
  const run = await world.start({ card: 'MARKER' }, { id: 'a', transaction });
  await run.send({ type: 'item', data: 'MARKER' }, { transaction });
  await world.engine.publish({ type: 'end', data: 'MARKER' }, { transaction });
  await world.reopen({ codec: undefined, resume: false });
  await expect(world.start({}, { transaction })).rejects.toThrow('no key was given');
  await world.reopen({ codec: newCodec(), resume: false });
  await expect(world.engine.run('earlier').send({ type: 'a' }, { transaction })).rejects.toMatchObject({
    code: 'encoding',
  });
  await expect(world.engine.publish({ type: 'a' }, { transaction })).rejects.toMatchObject({ code: 'encoding' });
  await transaction.query('COMMIT');
  await expect(world.engine.run('a').show()).rejects.toMatchObject({ code: 'not-found' });
  await world.logged(/It is kept for a process that can read it/);
  const rows = await world.query('SELECT request FROM $schema.staged');
  expect(rows.map(({ request }) => request.includes('MARKER'))).toEqual([false, false, false]);
  await world.reopen({ codec });
  expect(await world.engine.run('a').result()).toEqual(['MARKER']);
});
