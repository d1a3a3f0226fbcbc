import { readdirSync, readFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { openEngine } from 'unwind';
import { expect, onTestFinished, test, vi } from 'vitest';
import { unpack } from '../../../src/hosts/embedded/storage/packing.ts';
import { setUp } from '../../support/engine.ts';
import { scratchFolder } from '../../support/folder.ts';
import { hang, held } from '../../support/steps.ts';
import { saga, sagaReplies } from '../contract/shared.ts';

function withDatabase(file, use) {
  const db = new Sqlite(file);
  try {
    return use(db);
  } finally {
    db.close();
  }
}

async function refused(folder, file, message) {
  const before = readFileSync(file);
  await expect(openEngine({ db: file })).rejects.toThrow(message);
  expect(readFileSync(file).equals(before)).toBe(true);
  expect(readdirSync(folder.root).filter((name) => name.startsWith('runs.db'))).toEqual(['runs.db']);
}

test("a file that is not a database, another program's and a newer version's are refused and left as they are", async () => {
  const text = scratchFolder({ 'runs.db': 'Dear diary,\n'.repeat(100) });
  await refused(text, text.path('runs.db'), /is not a database/);

  const foreign = scratchFolder();
  withDatabase(foreign.path('runs.db'), (db) => db.exec('CREATE TABLE runs (miles)'));
  await refused(foreign, foreign.path('runs.db'), /another program's/);

  const { engine, db, folder } = await setUp();
  await engine.close();
  withDatabase(db, (newer) => newer.pragma('user_version = 99'));
  await refused(folder, db, /newer version/);
});

test('a step begins only when its own attempt, and the outcome before it, are in the database', async () => {
  let stored;
  const look = () =>
    void (stored = withDatabase(world.db, (db) =>
      db
        .prepare('SELECT entries FROM journal')
        .pluck()
        .all()
        .flatMap((text) => unpack(JSON.parse(text))),
    ));
  const world = await setUp({ workflows: saga(), replies: sagaReplies({ ship: [look] }) });
  await (await world.start()).result();
  expect(stored).toContainEqual(expect.objectContaining({ t: 'outcome', id: '/charge' }));
  expect(stored.at(-1)).toMatchObject({ t: 'attempt', id: '/ship' });
});

test('a step costs one journal row', async () => {
  const { start, db } = await setUp({ workflows: saga(), replies: sagaReplies() });
  await (await start()).result();
  expect(withDatabase(db, (reader) => reader.prepare('SELECT count(*) FROM journal').pluck().get())).toBe(4);
});

test('while writes fail, a start is refused and runs wait; they go on when writes work again', async () => {
  const charge = held();
  const world = await setUp({ workflows: saga(), replies: sagaReplies({ charge: [charge] }) });
  const run = await world.start();
  await world.called('charge');
  withDatabase(world.db, (db) =>
    db.exec("CREATE TRIGGER full BEFORE INSERT ON journal BEGIN SELECT raise(FAIL, 'no room'); END"),
  );
  charge.release('pay-1');
  await world.logged(/no room/);
  await expect(world.start({}, { id: 'second' })).rejects.toMatchObject({ code: 'unavailable' });
  expect(world.order()).toEqual(['reserve', 'charge']);
  withDatabase(world.db, (db) => db.exec('DROP TRIGGER full'));
  expect(await run.result()).toBe('track-1');
  expect(await (await world.start({}, { id: 'second' })).result()).toBe('track-1');
  expect(world.order()).toEqual(['reserve', 'charge', 'ship', 'reserve', 'charge', 'ship']);
});

test('a history with a part missing is an error for that run alone', async () => {
  const world = await setUp({ workflows: saga(), replies: sagaReplies({ ship: [hang, 'track-1'] }) });
  const { id } = await world.start();
  await world.called('ship');
  await world.engine.close({ grace: 0 });
  withDatabase(world.db, (db) => db.exec('DELETE FROM journal WHERE seq = 1'));
  await expect((await world.reopen()).run(id).carryOn()).rejects.toThrow(/a part of it is missing/);
  expect(await (await world.start()).result()).toBe('track-1');
});

test('two engines that start one id at once make one run', async () => {
  const { engine, open, order } = await setUp({ workflows: saga(), replies: sagaReplies() });
  const engines = [engine, await open()];
  for (const id of ['a', 'b']) {
    const runs = await Promise.all(engines.map((one) => one.start('test', {}, { id })));
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual(['track-1', 'track-1']);
  }
  expect(order()).toHaveLength(6);
});

/** Two engines, the second of which has begun to start the id `a`, and stores nothing until `goOn`. */
async function raceForAnId(replies, { isFirstStart = false } = {}) {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const same = (bytes) => bytes;
  const world = await setUp({ workflows: saga(), replies, codec: { encode: same, decode: same }, resume: false });
  let encode = same;
  const loser = await world.open({ codec: { encode: (bytes) => encode(bytes), decode: same } });
  // The first is held up sooner, while it stores the workflow's file.
  if (!isFirstStart) await (await loser.start('test')).result();
  const [asked, allowed] = [held(), held()];
  encode = (bytes) => (asked.release(), allowed().then(() => bytes));
  const refusal = loser.start('test', { other: true }, { id: 'a' }).catch((error) => error);
  await asked();
  return { ...world, loser, refusal, goOn: allowed.release };
}

test('an engine that loses the race for an id hears that the winner has ended', async () => {
  const { start, loser, refusal, goOn } = await raceForAnId(sagaReplies());
  const result = loser.run('a').result();
  await (await start({}, { id: 'a' })).result();
  vi.advanceTimersToNextTimer();
  goOn();
  expect(await refusal).toMatchObject({ code: 'conflict' });
  expect(await result).toBe('track-1');
});

test.each([{ isFirstStart: false }, { isFirstStart: true }])(
  'an engine that loses the race for an id carries the winner on, if it was asked to meanwhile: %o',
  async (options) => {
    const ship = options.isFirstStart ? [hang, 2] : [1, hang, 2];
    const { start, engine, called, loser, refusal, goOn } = await raceForAnId(sagaReplies({ ship }), options);
    await start({}, { id: 'a' });
    await called('ship', ship.length - 1);
    const status = loser.run('a').carryOn();
    goOn();
    expect(await refusal).toMatchObject({ code: 'conflict' });
    await engine.close({ grace: 0 });
    vi.advanceTimersToNextTimer();
    expect(await status).toBe('completed');
  },
);

test('closing an engine tells whoever waits for a result, and leaves no lock file', async () => {
  const { start, engine, called, folder } = await setUp({ workflows: saga(), replies: sagaReplies({ ship: [hang] }) });
  const result = (await start()).result().catch((error) => error);
  await called('ship');
  await engine.close({ grace: 0 });
  expect(await result).toMatchObject({ code: 'unavailable' });
  await expect(start()).rejects.toThrow(/closed/);
  expect(readdirSync(folder.root).filter((name) => name.startsWith('runs.db'))).toEqual(['runs.db']);
});
