import { setTimeout as sleep } from 'node:timers/promises';
import { defineStep } from 'unwind';
import { hang, slow } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { permanent, throttled } from '../../support/steps.ts';
import { kit, START, tasksOf, timesOf } from './support.ts';

const REVIEW = `do:
  - hold: { call: hold, undo: [release: { call: release }] }
  - verdict: { listen: { to: { one: { with: { type: decided } } }, read: envelope }, timeout: { after: 3d } }`;
const replies = { hold: null, release: null };

test('a three-day deadline passes at its very millisecond', async () => {
  const engine = await kit(REVIEW, { replies });
  const run = await engine.start('test');
  await engine.advance({ days: 2, hours: 23, minutes: 59, seconds: 59, milliseconds: 999 });
  expect((await run.show()).status).toBe('waiting');
  await engine.advance(1);
  expect((await run.show()).status).toBe('faulted');
  expect(engine.callsOf('release')).toMatchObject([{ undo: true, at: '2030-01-04T00:00:00.000Z' }]);
});

test('an event that beats the deadline bears the virtual time, and the clock stops where the run ends', async () => {
  const engine = await kit(REVIEW, { replies });
  const run = await engine.start('test');
  await engine.advance('2d');
  await run.send({ type: 'decided' });
  expect(await run.result()).toMatchObject([{ time: '2030-01-03T00:00:00.000Z' }]);
  expect(engine.now).toEqual(new Date('2030-01-03T00:00:00Z'));
});

test('waiting for a result moves the clock, for all runs alike', async () => {
  const nap = workflow(async (run, { time }) => (await run.sleep(time), run.steps.wake(time)));
  const engine = await kit({ nap }, { replies: { wake: (time) => time } });
  const runs = [];
  for (const time of ['3s', '1s', '2s', '9s']) runs.push(await engine.start('nap', { time }));
  expect(await Promise.all(runs.slice(0, 3).map((run) => run.result()))).toEqual(['3s', '1s', '2s']);
  expect(timesOf(engine.calls)).toEqual([1, 2, 3]);
  expect(await engine.count({ status: 'waiting' })).toBe(1);
});

test("retries follow the step's own policy, though its replies are scripted", async () => {
  const charge = defineStep({ retry: { delay: '10s', backoff: { exponential: {} } } }, () => 'real');
  const engine = await kit('do: [pay: { call: charge }]', {
    steps: { charge },
    replies: { charge: [throttled(), throttled(), throttled({ retryAfter: '1h' }), 'paid'] },
  });
  expect(await (await engine.start('test')).result()).toBe('paid');
  expect(timesOf(engine.calls)).toEqual([0, 10, 30, 3630]);
});

test('a step that hangs times out, and its outcome is unknown', async () => {
  const engine = await kit('do: [pay: { call: charge, timeout: { attempt: 30s } }]', { replies: { charge: hang() } });
  const run = await engine.start('test');
  await expect(run.result()).rejects.toMatchObject({ status: 408 });
  expect(engine.now.toISOString()).toBe('2030-01-01T00:00:30.000Z');
  expect((await run.show()).incidents).toMatchObject([{ kind: 'unknown-outcome' }]);
});

test('a slow step that succeeds after a cancel is undone', async () => {
  const engine = await kit(REVIEW, { replies: { hold: slow('1m', { id: 7 }), release: null } });
  const run = await engine.start('test');
  await engine.advance('10s');
  await run.cancel();
  expect(tasksOf(engine)).toEqual(['hold']);
  expect(await run.carryOn()).toBe('cancelled');
  expect(timesOf(engine.callsOf('release'))).toEqual([60]);
});

test('the clock waits for a function that takes real time', async () => {
  const engine = await kit('do: [pay: { call: charge, timeout: { attempt: 1ms } }]', {
    steps: { charge: () => sleep(30, 'paid') },
    patience: '1m',
  });
  expect(await (await engine.start('test')).result()).toBe('paid');
  expect(engine.now.toISOString()).toBe(START);
});

test('a function that never returns is named', async () => {
  const engine = await kit(REVIEW, { replies: { hold: () => new Promise(() => {}) }, patience: '20ms' });
  await expect(engine.start('test')).rejects.toThrow('hold has not returned in 20ms. Give slow() or hang()');
});

test('a step may send an event to its own run, as a webhook would', async () => {
  const engine = await kit(REVIEW, {
    replies: { hold: (_, { runId }) => engine.run(runId).send({ type: 'decided' }) },
  });
  expect(await (await engine.start('test')).result()).toMatchObject([{ type: 'decided' }]);
});

test.each([
  [
    'do: [verdict: { listen: { to: { one: { with: { type: decided } } } } }]',
    null,
    'is waiting, and the last task that it began is verdict. No timer is left',
  ],
  ['do: [pay: { call: charge, retry: {} }]', throttled(), /is at attempt 1001 of pay, after Throttled .* use advance/],
  ['do: [a: { call: charge, commit: true }, b: { call: charge }]', [null, permanent()], 'is blocked by Refused (422)'],
])('a result that cannot come is an error that says why: %s', async (text, charge, message) => {
  const engine = await kit(text, { steps: { charge() {} }, replies: { charge } });
  await expect((await engine.start('test')).result()).rejects.toThrow(message);
});

test('a crash repeats the attempt in flight under its key, and timers outlive it', async () => {
  const engine = await kit(REVIEW, { replies: { hold: [hang(), null], release: null } });
  const run = await engine.start('test');
  await engine.crash({ downtime: '1m' });
  const [first, second] = engine.calls;
  expect(second).toMatchObject({ attempt: 2, idempotencyKey: first.idempotencyKey, at: '2030-01-01T00:01:00.000Z' });
  await engine.crash({ downtime: '1d' });
  await expect(run.result()).rejects.toMatchObject({ status: 408 });
  expect(timesOf(engine.calls)).toEqual([0, 60, 60 + 3 * 86_400]);
});

test("a dependency's limits go by the clock, and a crash frees its slots but keeps its rate and breaker", async () => {
  const limits = '{ concurrency: 1, rate: { count: 2, per: 1h }, breaker: { failures: 1, cooldown: 2h } }';
  const paying = `use: { dependencies: { bank: ${limits} } }
do: [ { pay: { call: pay, dependency: bank, retry: { delay: 1s } } } ]`;
  const engine = await kit(paying, { replies: { pay: [hang(), null, throttled(), null] } });
  const runs = [await engine.start('test'), await engine.start('test')];
  await engine.crash({ downtime: '1m' });
  await engine.advance('90m');
  await engine.crash({ downtime: '1m' });
  await Promise.all(runs.map((run) => run.result()));
  expect(timesOf(engine.calls)).toEqual([0, 60, 3600, 3 * 3600]);
});

test('children share the clock', async () => {
  const child = workflow(async (run) => (await run.sleep('1d'), run.steps.ship()));
  const parent = workflow((run) => run.child('child'));
  const engine = await kit({ parent, child }, { replies: { ship: [permanent(), 'shipped'] } });
  await expect((await engine.start('parent')).result()).rejects.toThrow('Refused');
  expect(await (await engine.start('parent')).result()).toBe('shipped');
  expect(timesOf(engine.calls)).toEqual([86_400, 172_800]);
});

test('an update moves the clock until it is answered, and a query does not', async () => {
  const desk = workflow(async (run) => {
    run.onQuery('open', () => true);
    run.onUpdate('ask', async (question) => (await run.sleep('1h'), `${question}!`));
    await run.sleep('1d');
  });
  const engine = await kit({ desk });
  const run = await engine.start('desk');
  expect([await run.query('open'), engine.now.toISOString()]).toEqual([true, START]);
  expect([await run.update('ask', 'yes'), engine.now.toISOString()]).toEqual(['yes!', '2030-01-01T01:00:00.000Z']);
});

test('a redrive goes on at the virtual time', async () => {
  const engine = await kit('do: [ship: { call: ship }]', { replies: { ship: [permanent(), 'shipped'] }, now: 0 });
  const run = await engine.start('test');
  await engine.advance('1h');
  await run.redrive();
  expect(await run.show()).toMatchObject({ output: 'shipped', updatedAt: '1970-01-01T01:00:00.000Z' });
  expect((await run.show()).attempts.at(-1).startedAt).toBe('1970-01-01T01:00:00.000Z');
});

test('closing ends a wait, even on a run that never rests', async () => {
  const engine = await kit('do: [poll: { call: poll, then: poll }]', { replies: { poll: () => void engine.close() } });
  await expect(engine.start('test')).rejects.toThrow('the engine is closed');
});
