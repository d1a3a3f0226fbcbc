import { readFileSync, writeFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test, vi } from 'vitest';
import { file, setUp } from '../support/engine.ts';
import { throttled } from '../support/steps.ts';

const LISTEN = '{ wait: { listen: { to: { one: { with: { type: go } } } } } }';
const workflows = file(`do: [${LISTEN}, { charge: { call: charge, retry: { delay: 1ms } } }]`);

test('a database that another program has locked refuses a command, and takes it once that lets go', async () => {
  const world = await setUp({ workflows, replies: { charge: ['charged'] } });
  const run = await world.start();
  const other = new Sqlite(world.db).exec('BEGIN IMMEDIATE');
  await expect(run.send({ type: 'go' })).rejects.toThrow(`${world.db} cannot be used: database is locked`);
  other.close();
  await run.send({ type: 'go' });
  expect(await run.result()).toBe('charged');
});

test.each(['runs', 'journal'])('a damaged page of %s is named as that, and a good copy goes on', async (table) => {
  const world = await setUp({ workflows, replies: { charge: ['charged'] } });
  const { id } = await world.start();
  await world.engine.close();
  const db = new Sqlite(world.db);
  const page = db.prepare('SELECT rootpage FROM sqlite_schema WHERE name = ?').pluck().get(table);
  const size = db.pragma('page_size', { simple: true });
  db.close();
  const good = readFileSync(world.db);
  writeFileSync(world.db, Buffer.from(good).fill(0xff, (page - 1) * size, page * size));

  const engine = await world.open({ workflows: [] });
  for (const use of [() => engine.run(id).show(), () => engine.run(id).send({ type: 'go' })])
    await expect(use()).rejects.toThrow(`${world.db} is damaged: restore it from a backup`);
  await engine.close();

  writeFileSync(world.db, good);
  const run = (await world.open()).run(id);
  await run.send({ type: 'go' });
  expect(await run.result()).toBe('charged');
});

function setClock(now) {
  vi.useFakeTimers({ toFake: ['Date'], now, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}

const YEAR = 365 * 86_400_000;

test.each([false, true])('a run goes on when the clock is put back from next year (reopened: %s)', async (reopens) => {
  setClock(Date.now() + YEAR);
  const world = await setUp({ workflows, replies: { charge: [throttled(), 'charged'] } });
  const { id } = await world.start();
  vi.useRealTimers();
  const run = (reopens ? await world.reopen() : world.engine).run(id);
  await run.send({ type: 'go' });
  expect(await run.result()).toBe('charged');
  await world.logged(/clock was set back by 365d/);
  const times = (await run.show()).timeline.map(({ at }) => at);
  expect(times).toEqual(times.toSorted());
});

test('a clock that is put back neither fires a timer nor makes it wait any longer', async () => {
  const world = await setUp({ workflows: file('do: [{ pause: { wait: 1h } }]') });
  const { id } = await world.start();
  const then = Date.now() - YEAR;
  setClock(then);
  await (await world.reopen()).run(id).resume();
  await world.logged(/clock was set back/);
  expect(await world.engine.count({ status: 'waiting' })).toBe(1);
  await world.engine.close();
  vi.setSystemTime(then + 3_700_000);
  expect(await (await world.open()).run(id).carryOn()).toBe('completed');
});
