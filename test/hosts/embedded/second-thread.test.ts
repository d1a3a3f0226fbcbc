import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { aesGcmCodec } from 'unwind';
import { workflow } from 'unwind/workflow';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Residents } from '../../../src/hosts/embedded/running/residents.ts';
import { CommitThread } from '../../../src/hosts/embedded/storage/commit-thread.ts';
import { Offload } from '../../../src/hosts/embedded/storage/offload.ts';
import { Pressure } from '../../../src/hosts/embedded/storage/pressure.ts';
import { setUp } from '../../support/engine.ts';
import { hang, held, permanent } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies } from '../contract/shared.ts';

vi.mock('node:os', async (original) => ({ ...(await original()), availableParallelism: () => 2 }));
afterEach(() => vi.restoreAllMocks());

const { commit } = CommitThread.prototype;
const idle = workflow(async () => null);
const many = (count, each) => Promise.all(Array.from({ length: count }, (_, index) => each(index)));

/** An engine that gives the thread all that it can, whatever the load. */
async function onThread({ workflows = saga(), replies, ...options } = {}) {
  vi.spyOn(Pressure.prototype, 'isHigh').mockReturnValue(true);
  const commits = vi.spyOn(CommitThread.prototype, 'commit');
  const world = await setUp({ workflows: [workflows, { idle }], replies: sagaReplies(replies), ...options });
  while (commits.mock.calls.length === 0) await (await world.engine.start('idle')).result();
  commits.mockClear();
  const other = new Sqlite(world.db);
  onTestFinished(() => void other.close());
  const writesMade = () => commits.mock.settledResults.flatMap(({ value }) => value?.keys ?? []).length;
  return Object.assign(world, { commits, other, writesMade });
}

test.each([
  ['in the clear', undefined],
  ['encrypted', aesGcmCodec(`test:${randomBytes(32).toString('base64')}`)],
])('runs end as they should, %s, and each step follows the record of the one before', async (_, codec) => {
  const rowsSeen = new Set();
  const rowsOf = (id) =>
    world.other.prepare('SELECT count(*) FROM journal JOIN runs ON key = run WHERE id = ?').pluck().get(id);
  function ship(_, { runId }) {
    rowsSeen.add(rowsOf(runId));
    return runId.endsWith('0') ? permanent() : runId;
  }
  const world = await onThread({ codec, replies: { ship: [ship] } });
  const ends = await many(200, async (id) => (await world.start({}, { id: `${id}` })).result().catch(() => 'undone'));

  expect(ends).toEqual(await many(200, (id) => (id % 10 === 0 ? 'undone' : `${id}`)));
  expect([...rowsSeen]).toEqual([3]);
  expect(['reserve', 'charge', 'ship', 'refund', 'release'].map((step) => world.callsOf(step).length)).toEqual([
    200, 200, 200, 20, 20,
  ]);
  expect(world.writesMade()).toBeGreaterThan(600);
  expect(await (await world.reopen()).run('199').result()).toBe('199');
});

test("a run's branches and cancels keep their order while an earlier write is away", async () => {
  const wide = workflow(({ steps }) =>
    many(4, async (branch) => (await steps.reserve({ branch }, { undo: 'release' }), steps.ship())),
  );
  const inTurns = async ({ branch }) => {
    for (let turn = 0; turn < branch; turn++) await new Promise(setImmediate);
  };
  const world = await onThread({ workflows: { wide }, replies: { reserve: [inTurns], ship: [hang] } });
  const runs = await many(40, () => world.start());
  await world.called('ship', 160);
  await Promise.all(runs.map((run) => run.cancel().then(() => failureOf(run))));

  expect(world.callsOf('release')).toHaveLength(160);
  expect(world.writesMade()).toBeGreaterThanOrEqual(40);
  const engine = await world.reopen();
  expect(await engine.count({ workflow: 'wide', status: 'cancelled' })).toBe(40);
  for (const { id } of runs) expect((await engine.run(id).show()).attempts).toHaveLength(12);
});

test("a run's next write waits for the one that is away, which may yet be refused", async () => {
  const [reserve, charge] = [held(), held()];
  const both = workflow(({ steps }) => Promise.all([steps.reserve(), steps.charge()]));
  const world = await onThread({ workflows: { both }, replies: { reserve: [reserve], charge: [charge] } });
  const run = await world.start();
  await world.called('charge');
  const rows = () => world.other.prepare('SELECT count(*) FROM journal').pluck().get();
  const before = { rows: rows(), commits: world.commits.mock.calls.length };
  const refusal = held();
  world.commits.mockImplementationOnce(refusal);
  reserve.release('held');
  await expect.poll(() => world.commits.mock.calls.length).toBe(before.commits + 1);

  const offers = vi.spyOn(Offload.prototype, 'accepts');
  charge.release('paid');
  await expect.poll(() => offers.mock.calls.length).toBeGreaterThan(0);
  expect({ rows: rows(), commits: world.commits.mock.calls.length - 1 }).toEqual(before);
  refusal.release(undefined);
  expect(await run.result()).toEqual(['held', 'paid']);
  expect(rows()).toBe(before.rows + 2);
});

test('an id that another engine takes first starts nothing', async () => {
  const world = await onThread();
  const rival = await world.open();
  world.commits.mockImplementationOnce(async function (changes) {
    await (await rival.start('test', { from: 'rival' }, { id: 'one' })).result();
    return commit.call(this, changes);
  });
  await expect(world.start({ from: 'here' }, { id: 'one' })).rejects.toThrow('already exists, with another input');
  expect(world.order()).toEqual(['reserve', 'charge', 'ship']);
});

test('a cancel reaches a run that is on disk and has not heard so', async () => {
  const world = await onThread({ replies: { reserve: [hang] } });
  const rival = await world.open();
  const pokes = vi.spyOn(Residents.prototype, 'poke');
  world.commits.mockImplementationOnce(async function (changes) {
    const reply = await commit.call(this, changes);
    await rival.run('one').cancel();
    await expect.poll(() => new Set(pokes.mock.contexts).size, { timeout: 30_000 }).toBe(2);
    return reply;
  });
  const run = await world.start({}, { id: 'one' });
  expect(await run.carryOn()).toBe('cancelled');
});

test('a write that the thread cannot make is reported, holds its run, and is made once it can be', async () => {
  const charge = held();
  const world = await onThread({ replies: { charge: [charge] } });
  const run = await world.start();
  await world.called('charge');
  world.other.exec("CREATE TRIGGER fault BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'no room'); END");
  charge.release('pay-1');
  await world.logged(/no room. Runs wait until it can/);
  expect(world.commits).toHaveLastResolvedWith(undefined);
  expect(world.order()).toEqual(['reserve', 'charge']);

  world.other.exec('DROP TRIGGER fault');
  expect(await run.result()).toBe('track-1');
  expect(world.order()).toEqual(['reserve', 'charge', 'ship']);
});

test('the thread writes nothing for an owner that was taken for dead', async () => {
  const charge = held();
  const world = await onThread({ replies: { charge: [charge, 'pay-1'] } });
  const run = await world.start();
  const told = failureOf(run);
  await world.called('charge');
  rmSync(world.folder.path(readdirSync(world.folder.root).find((name) => name.includes('-owner-'))));
  await world.open({ resume: false });
  charge.release('pay-stale');
  expect((await told).message).toMatch(/took over/);
  expect(world.commits).toHaveLastResolvedWith(undefined);
});

test('a thread that dies in a commit ends all writing, and the next engine finishes the run', async () => {
  const charge = held();
  const world = await onThread({ replies: { charge: [charge, 'pay-1'] } });
  const run = await world.start();
  const told = failureOf(run);
  await world.called('charge');
  world.commits.mockImplementationOnce(function (changes) {
    void this.worker.terminate();
    return commit.call(this, changes);
  });
  charge.release('pay-1');
  expect((await told).message).toMatch(/lost a thread while that was writing .* restart it/);
  expect(world.order()).toEqual(['reserve', 'charge']);
  expect(await (await world.reopen()).run(run.id).result()).toBe('track-1');
});

test('an engine does without a thread that has died between commits', async () => {
  const world = await onThread();
  await (await world.start()).result();
  await world.commits.mock.contexts[0].worker.terminate();
  expect(await (await world.start()).result()).toBe('track-1');
});

test('closing waits for the writes that are away, and leaves only the database', async () => {
  const world = await onThread();
  const starts = many(100, (id) => world.start({}, { id: `${id}` }));
  await expect.poll(() => world.commits.mock.calls.length, { interval: 1 }).toBeGreaterThan(0);
  world.other.close();
  await world.engine.close();
  await starts;
  expect(readdirSync(world.folder.root).filter((name) => name.startsWith('runs.db'))).toEqual(['runs.db']);

  const engine = await world.open();
  expect(new Set(await many(100, (id) => engine.run(`${id}`).result()))).toEqual(new Set(['track-1']));
  expect(world.callsOf('charge')).toHaveLength(100);
});

describe('the thread is used', () => {
  function after(commits, writes, milliseconds) {
    const pressure = new Pressure();
    for (let commit = 0; commit < commits; commit++) pressure.record(writes, milliseconds);
    return pressure;
  }

  test.each([
    ['under a lasting crowd on a fast disk', after(100, 100, 2), 100, true],
    ['not once the crowd has gone', after(100, 100, 2), 5, false],
    ['not for a burst', after(10, 100, 2), 100, false],
    ['not for a crowd after many lone writes', after(1000, 1, 0.01), 100, false],
    ['not where the disk is the limit', after(100, 100, 20), 100, false],
  ])('%s', (_, pressure, writers, expected) => expect(pressure.isHigh(writers)).toBe(expected));
});
