import { workflow } from 'unwind/workflow';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { RunCache } from '../../../src/hosts/embedded/running/run-cache.ts';
import { Scheduler } from '../../../src/hosts/embedded/running/scheduler.ts';
import { openSqliteStore } from '../../../src/store/sqlite/index.ts';
import { withDatabase } from '../../privacy/support.ts';
import { file, setUp } from '../../support/engine.ts';
import { hang, held, unavailable } from '../../support/steps.ts';
import { failureOf, shown } from '../contract/shared.ts';

// With this setting 20 runs stay in line in memory, and 200 that were read back may be busy.
const SMALL = { maxResidentRuns: 0 };

const numbers = (count) => Array.from({ length: count }, (_, index) => index);
const startMany = (engine, name, count, first = 0) =>
  Promise.all(numbers(count).map((index) => engine.start(name, { n: first + index })));
const countOf = (db, rows) => withDatabase(db, (one) => one.prepare(`SELECT count(*) FROM ${rows}`).pluck().get());

function spyOn(prototype, method) {
  const spy = vi.spyOn(prototype, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** A run is claimed each time that it is read back. */
const spyOnLoads = () => spyOn(RunCache.prototype, 'addClaimed');

describe('a long line at a dependency', () => {
  const paying = (more = '', limits = 'concurrency: 1', name = 'test') =>
    file(
      `use: { dependencies: { bank: { ${limits} } } }
do: [ { pay: { call: pay, with: { n: '\${ .n }' }, dependency: bank, ${more} } } ]`,
      { name },
    );

  /** One call is in flight, and `length` runs wait behind it. Most of them have left memory. */
  async function lineOf(length, { workflows = paying(), later = null, ...options } = {}) {
    const first = held();
    const world = await setUp({ workflows, replies: { pay: [first, later] }, ...SMALL, ...options });
    const runs = await startMany(world.engine, 'test', length + 1);
    await world.called('pay');
    await expect.poll(() => countOf(world.db, 'runs WHERE owner IS NOT NULL')).toBeLessThanOrEqual(21);
    return { world, runs, first };
  }

  test.each([true, false])('is served in order, and each run is read back once (resume: %s)', async (resume) => {
    const { world, runs, first } = await lineOf(80, { resume });
    await shown(runs.at(-1), { owned: false, status: 'waiting', pending: [{ waitingFor: 'bank' }] });
    const stored = countOf(world.db, 'lines');
    const loads = spyOnLoads();
    first.release();
    await Promise.all(runs.map((run) => run.result()));
    expect(world.calls.map(({ input }) => input.n)).toEqual(numbers(81));
    expect(loads).toHaveBeenCalledTimes(stored);
    expect(countOf(world.db, 'lines')).toBe(0);
  });

  test('has no run due and none read back while the breaker is open', async () => {
    const workflows = paying('retry: { delay: 1h }', 'concurrency: 1, breaker: { failures: 1, cooldown: 1h }');
    const { world, first } = await lineOf(60, { workflows });
    const loads = spyOnLoads();
    const ticks = spyOn(Scheduler.prototype, 'tick');
    first.release(unavailable());
    await expect.poll(() => ticks.mock.calls.length).toBeGreaterThan(4);
    expect(loads).not.toHaveBeenCalled();
    expect(countOf(world.db, 'runs WHERE wake_at IS NOT NULL AND retrying_since IS NULL')).toBe(0);
  });

  test('fails the stored calls that fail fast when the breaker opens, behind those that wait', async () => {
    const limits = 'concurrency: 1, breaker: { failures: 1, cooldown: 1h }';
    const workflows = [paying('retry: { delay: 1h }', limits), paying('whenUnavailable: fail', limits, 'hurried')];
    const { world, first } = await lineOf(30, { workflows });
    const hurried = await startMany(world.engine, 'hurried', 30);
    await shown(hurried.at(-1), { owned: false });
    first.release(unavailable());
    for (const run of hurried) expect(await failureOf(run)).toMatchObject({ type: 'urn:unwind:error:unavailable' });
  });

  test('keeps the deadlines and takes the cancels of stored runs', async () => {
    const workflows = [paying(), paying('timeout: { after: 500ms }', undefined, 'timed')];
    const { world, runs } = await lineOf(40, { workflows });
    const timed = await world.engine.start('timed', { n: 0 });
    await startMany(world.engine, 'test', 10);
    await runs.at(-1).cancel();
    expect(await failureOf(runs.at(-1))).toMatchObject({ status: 499 });
    expect(await failureOf(timed)).toMatchObject({ status: 408 });
    expect(world.calls).toHaveLength(1);
  });

  test('is picked up in order after a restart', async () => {
    const { world, runs, first } = await lineOf(50);
    const closing = world.engine.close();
    await expect.poll(() => countOf(world.db, 'lines')).toBe(50);
    first.release();
    await closing;
    // A server that lacks the workflow can tell that the line is stalled.
    const store = await openSqliteStore(world.db, { create: false });
    expect(await store.overdueRuns(Date.now()).finally(store.close)).toEqual([
      { workflow: 'test', count: 50, first: runs[1].id },
    ]);
    const engine = await world.open();
    await Promise.all(runs.map(({ id }) => engine.run(id).result()));
    expect(world.calls.map(({ input }) => input.n)).toEqual(numbers(51));
  });

  test('is served by another process, also after one without the steps has passed a command on', async () => {
    const { world, runs, first } = await lineOf(50);
    const operator = await world.open({ resume: false, workflows: [], steps: {} });
    await operator.run(runs.at(-1).id).send({ type: 'unheard' });
    const served = [];
    await world.open({ steps: { pay: ({ n }) => void served.push(n) } });
    // The limit holds for both processes, so the second reads the first stored runs back, and then waits too.
    await shown(runs[21], { owned: true });
    expect(served).toEqual([]);
    first.release();
    await Promise.all(runs.map((run) => run.result()));
    expect(served).toContain(21);
  });

  test('does not keep more lines in memory than there is room for, nor read them back in vain', async () => {
    const gates = numbers(40).map(() => held());
    const test = workflow((run, { n }) => run.steps.pay(n, { dependency: { name: `bank${n % 40}`, concurrency: 1 } }));
    const world = await setUp({ workflows: { test }, replies: { pay: [(n) => gates[n]?.()] }, ...SMALL });
    const runs = await startMany(world.engine, 'test', 80);
    await expect.poll(() => countOf(world.db, 'lines')).toBeGreaterThanOrEqual(20);
    const loads = spyOnLoads();
    const ticks = spyOn(Scheduler.prototype, 'tick');
    await expect.poll(() => ticks.mock.calls.length).toBeGreaterThan(4);
    expect(loads).not.toHaveBeenCalled();
    for (const gate of gates) gate.release();
    await Promise.all(runs.map((run) => run.result()));
  });
});

describe('a crowd of slow calls', () => {
  const workflows = [
    file(
      `do:
  - hear: { if: '\${ .hears }', listen: { to: { one: { with: { type: go } } } }, then: end }
  - pause: { if: '\${ .waits }', wait: 200ms, then: end }
  - mail: { call: mail }`,
      { name: 'bulk' },
    ),
    file('do: [ { pause: { wait: 100ms } }, { pay: { call: pay } } ]', { name: 'order' }),
  ];
  const replies = { mail: [hang], pay: [] };

  test('that callers started holds up no timer, not even of its own workflow', async () => {
    const { engine, called } = await setUp({ workflows, replies, ...SMALL });
    await startMany(engine, 'bulk', 250);
    await called('mail', 250);
    const runs = [...(await startMany(engine, 'order', 30)), await engine.start('bulk', { waits: true })];
    await Promise.all(runs.map((run) => run.result()));
  });

  test('that is due is read back only as far as there is room, and holds up nothing else', async () => {
    const world = await setUp({ workflows, replies, ...SMALL });
    await startMany(world.engine, 'bulk', 260);
    const listener = await world.engine.start('bulk', { hears: true });
    await world.called('mail', 260);
    const engine = await world.reopen();
    await world.called('mail', 460);

    const runs = [...(await startMany(engine, 'order', 30)), await engine.start('bulk', { waits: true })];
    // As a process does that cannot run the workflow, and leaves the command for one that can.
    const event = { specversion: '1.0', id: '1', source: '/test', type: 'go' };
    withDatabase(world.db, (db) => {
      const key = db.prepare('UPDATE runs SET wake_at = 0 WHERE id = ? RETURNING key').pluck().get(listener.id);
      const command = JSON.stringify({ kind: 'event', event, sentAt: Date.now() });
      db.prepare('INSERT INTO commands (run, command) VALUES (?, ?)').run(key, command);
    });
    await Promise.all([...runs, engine.run(listener.id)].map((run) => run.result()));
    expect(world.callsOf('mail')).toHaveLength(460);
  });

  test('of one workflow does not go before the backlog of another that fell due later', async () => {
    const world = await setUp({ workflows, replies: { mail: [hang], pay: [hang] }, ...SMALL });
    await startMany(world.engine, 'bulk', 250);
    await startMany(world.engine, 'order', 50);
    await world.called('pay', 50);
    await world.reopen();
    await world.called('pay', 100);
    await world.called('mail', 400);
    expect(world.callsOf('mail')).toHaveLength(400);
  });
});
