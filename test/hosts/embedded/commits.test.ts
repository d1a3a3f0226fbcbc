import { randomBytes } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { aesGcmCodec } from 'unwind';
import { workflow } from 'unwind/workflow';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Loader } from '../../../src/hosts/embedded/running/loader.ts';
import { Committer } from '../../../src/hosts/embedded/storage/committer.ts';
import { CommitInDoubt } from '../../../src/store/store.ts';
import { setUp } from '../../support/engine.ts';
import { hang, held, permanent } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies } from '../contract/shared.ts';

afterEach(() => vi.restoreAllMocks());

const { send } = Committer.prototype;
const many = (count, each) => Promise.all(Array.from({ length: count }, (_, index) => each(index)));

/** An engine whose commits take a turn of the event loop, as they do on a server, so that runs go on meanwhile. */
async function withSlowCommits({ workflows = saga(), replies, ...options } = {}) {
  const world = await setUp({ workflows, replies: sagaReplies(replies), ...options });
  const commits = vi.spyOn(Committer.prototype, 'send').mockImplementation(async function (commit) {
    await new Promise(setImmediate);
    return send.call(this, commit);
  });
  const other = new Sqlite(world.db);
  onTestFinished(() => void other.close());
  const writesMade = () => commits.mock.settledResults.flatMap(({ value }) => value?.batches ?? []).length;
  /** Stands in for the next commit that writes to a run. */
  function onNextBatch(replacement) {
    const usual = commits.getMockImplementation();
    commits.mockImplementation(function (commit) {
      if (commit.batches.length === 0) return usual.call(this, commit);
      commits.mockImplementation(usual);
      return replacement.call(this, commit);
    });
  }
  return Object.assign(world, { commits, other, writesMade, onNextBatch });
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
  const world = await withSlowCommits({ codec, replies: { ship: [ship] } });
  const ends = await many(200, async (id) => (await world.start({}, { id: `${id}` })).result().catch(() => 'undone'));

  expect(ends).toEqual(await many(200, (id) => (id % 10 === 0 ? 'undone' : `${id}`)));
  expect([...rowsSeen]).toEqual([3]);
  expect(['reserve', 'charge', 'ship', 'refund', 'release'].map((step) => world.callsOf(step).length)).toEqual([
    200, 200, 200, 20, 20,
  ]);
  expect(world.writesMade()).toBeGreaterThan(600);
  expect(await (await world.reopen()).run('199').result()).toBe('199');
});

test("a run's branches and cancels keep their order while an earlier write is under way", async () => {
  const wide = workflow(({ steps }) =>
    many(4, async (branch) => (await steps.reserve({ branch }, { undo: 'release' }), steps.ship())),
  );
  const inTurns = async ({ branch }) => {
    for (let turn = 0; turn < branch; turn++) await new Promise(setImmediate);
  };
  const world = await withSlowCommits({ workflows: { wide }, replies: { reserve: [inTurns], ship: [hang] } });
  const runs = await many(40, () => world.start());
  await world.called('ship', 160);
  await Promise.all(runs.map((run) => run.cancel().then(() => failureOf(run))));

  expect(world.callsOf('release')).toHaveLength(160);
  expect(world.writesMade()).toBeGreaterThanOrEqual(40);
  const engine = await world.reopen();
  expect(await engine.count({ workflow: 'wide', status: 'cancelled' })).toBe(40);
  for (const { id } of runs) expect((await engine.run(id).show()).attempts).toHaveLength(12);
});

test("a run's next write waits for the one that is under way, which may yet be refused", async () => {
  const [reserve, charge] = [held(), held()];
  const both = workflow(({ steps }) => Promise.all([steps.reserve(), steps.charge()]));
  const world = await withSlowCommits({ workflows: { both }, replies: { reserve: [reserve], charge: [charge] } });
  const run = await world.start();
  await world.called('charge');
  const rows = () => world.other.prepare('SELECT count(*) FROM journal').pluck().get();
  const before = { rows: rows(), commits: world.commits.mock.calls.length };
  const refusal = held();
  world.commits.mockImplementationOnce(() => refusal().then(() => Promise.reject(new Error('the disk is full'))));
  reserve.release('held');
  await expect.poll(() => world.commits.mock.calls.length).toBe(before.commits + 1);

  const offers = vi.spyOn(Committer.prototype, 'add');
  charge.release('paid');
  await expect.poll(() => offers.mock.calls.length).toBeGreaterThan(0);
  expect({ rows: rows(), commits: world.commits.mock.calls.length - 1 }).toEqual(before);
  refusal.release();
  expect(await run.result()).toEqual(['held', 'paid']);
  expect(rows()).toBe(before.rows + 2);
});

test('an id that another engine takes first starts nothing', async () => {
  const world = await withSlowCommits();
  const rival = await world.open();
  world.onNextBatch(async function (commit) {
    await (await rival.start('test', { from: 'rival' }, { id: 'one' })).result();
    return send.call(this, commit);
  });
  await expect(world.start({ from: 'here' }, { id: 'one' })).rejects.toThrow('already exists, with another input');
  expect(world.order()).toEqual(['reserve', 'charge', 'ship']);
});

test('a cancel reaches a run that is on disk and has not heard so', async () => {
  const world = await withSlowCommits({ replies: { reserve: [hang] } });
  const rival = await world.open();
  const wakes = vi.spyOn(Loader.prototype, 'wake');
  world.onNextBatch(async function (commit) {
    const reply = await send.call(this, commit);
    await rival.run('one').cancel();
    await expect.poll(() => new Set(wakes.mock.contexts).size).toBe(2);
    return reply;
  });
  const run = await world.start({}, { id: 'one' });
  expect(await run.carryOn()).toBe('cancelled');
});

test('a write that cannot be made is reported, holds its run, and is made once it can be', async () => {
  const charge = held();
  const world = await withSlowCommits({ replies: { charge: [charge] } });
  const run = await world.start();
  await world.called('charge');
  world.other.exec("CREATE TRIGGER fault BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'no room'); END");
  charge.release('pay-1');
  await world.logged(/no room. Runs wait until it can/);
  expect(world.order()).toEqual(['reserve', 'charge']);

  world.other.exec('DROP TRIGGER fault');
  expect(await run.result()).toBe('track-1');
  expect(world.order()).toEqual(['reserve', 'charge', 'ship']);
});

test('nothing is written for an owner that was taken for dead', async () => {
  const charge = held();
  const world = await withSlowCommits({ replies: { charge: [charge, 'pay-1'] } });
  const run = await world.start();
  const told = failureOf(run);
  await world.called('charge');
  rmSync(world.folder.path(readdirSync(world.folder.root).find((name) => name.includes('-owner-'))));
  await world.open({ resume: false });
  charge.release('pay-stale');
  expect((await told).message).toMatch(/took over/);
  expect(world.other.prepare("SELECT count(*) FROM journal WHERE entries LIKE '%pay-stale%'").pluck().get()).toBe(0);
});

test('a commit whose answer is lost is repeated, and takes effect once', async () => {
  const world = await withSlowCommits({ replies: { ship: [hang] } });
  const answered = new WeakSet();
  world.commits.mockImplementation(async function (commit) {
    const result = await send.call(this, commit);
    if (answered.has(commit)) return result;
    answered.add(commit);
    throw new CommitInDoubt('the connection was lost', {});
  });
  const run = await world.start();
  await world.called('ship');
  await run.cancel();
  expect(await run.carryOn()).toBe('cancelled');
  expect(world.order()).toEqual(['reserve', 'charge', 'ship', 'refund', 'release']);
  expect((await run.show()).timeline.filter(({ message }) => /cancel/i.test(message))).toEqual(
    await timelineOfACancel(),
  );

  async function timelineOfACancel() {
    world.commits.mockRestore();
    const plain = await world.start();
    await world.called('ship', 2);
    await plain.cancel();
    await plain.carryOn();
    const lines = (await plain.show()).timeline.filter(({ message }) => /cancel/i.test(message));
    expect(lines).not.toEqual([]);
    return lines.map(({ message }) => expect.objectContaining({ message }));
  }
});

test('a run that another process has claimed is dropped, and its attempt in flight is stopped', async () => {
  const [reserve, signals] = [held(), []];
  const both = workflow(({ steps }) => Promise.all([steps.reserve().then(() => steps.ship()), steps.charge()]));
  const charge = (_, { signal }) => new Promise(() => signals.push(signal));
  const world = await withSlowCommits({ workflows: { both }, replies: { reserve: [reserve], charge: [charge] } });
  await world.start();
  await world.called('charge');
  const rows = () => world.other.prepare('SELECT count(*) FROM journal').pluck().get();
  const before = rows();
  world.other.exec('UPDATE runs SET epoch = epoch + 1');
  reserve.release('held');
  await expect.poll(() => signals[0].aborted).toBe(true);
  expect([rows(), world.order()]).toEqual([before, ['reserve', 'charge']]);
});

test('closing waits for the writes that are under way, and leaves only the database', async () => {
  const world = await withSlowCommits();
  const starts = many(100, (id) => world.start({}, { id: `${id}` }));
  await new Promise((resolve) =>
    world.onNextBatch(async function (commit) {
      resolve();
      await new Promise(setImmediate);
      return send.call(this, commit);
    }),
  );
  world.other.close();
  await world.engine.close();
  await starts;
  expect(readdirSync(world.folder.root).filter((name) => name.startsWith('runs.db'))).toEqual(['runs.db']);

  const engine = await world.open();
  expect(new Set(await many(100, (id) => engine.run(`${id}`).result()))).toEqual(new Set(['track-1']));
  expect(world.callsOf('charge')).toHaveLength(100);
});

test('an event that is stored is not reported as failed because the commit after it fails', async () => {
  const waiting = workflow((run) => run.receive('go'));
  const world = await withSlowCommits({ workflows: { waiting } });
  const run = await world.start();
  world.other.exec("CREATE TRIGGER fault BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'no room'); END");
  await run.send({ type: 'go', data: 7 });
  world.other.exec('DROP TRIGGER fault');
  expect(await run.result()).toBe(7);
});
