import { setImmediate as nextTurn } from 'node:timers/promises';
import { Failure } from 'unwind';
import { workflow } from 'unwind/workflow';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { file, play, setUp } from '../support/engine.ts';
import { hang, held, permanent, throttled, unavailable } from '../support/steps.ts';
import { calling, LANGUAGES, pauses, retries, secondsBetween, serve } from './support.ts';

const name = 'service';
const breaker = (failures, cooldown = '1h') => ({ name, breaker: { failures, cooldown } });
const IN_LINE = /waiting for its turn at service/;
const errorOf = async (starting) => (await starting).result().catch((error) => error);

describe.each(Object.entries(LANGUAGES))('in %s', (_, calling) => {
  test('an open breaker lets one call through after each cooldown, and waiting spends no attempts', async () => {
    const work = [unavailable(), unavailable(), unavailable(), 'done'];
    const { output, attempts } = await play(calling({ dependency: breaker(2), retry: retries(3) }), {
      replies: { work },
    });
    expect(output).toBe('done');
    expect(pauses(attempts).map((seconds) => Math.round(seconds / 60))).toEqual([0, 60, 60]);
  });

  test('other runs fail fast while it is open, with no attempt and nothing in doubt', async () => {
    const workflows = calling({ dependency: breaker(1), retry: retries(0), whenUnavailable: 'fail' });
    const { start, calls } = await setUp({ workflows, replies: { work: [unavailable()] } });
    await errorOf(start());
    const run = await start();
    expect(await errorOf(run)).toMatchObject({ type: 'urn:unwind:error:unavailable', status: 503 });
    expect(await run.show()).toMatchObject({ attempts: [], needsAttention: false });
    expect(calls).toHaveLength(1);
  });

  test("one run's Retry-After holds the others", async () => {
    const workflows = calling({ dependency: { name }, retry: retries(0) });
    const { start, calls, logged } = await setUp({ workflows, replies: { work: [throttled({ retryAfter: '1h' })] } });
    await errorOf(start());
    const run = await start();
    await logged(IN_LINE);
    expect((await run.show()).pending).toMatchObject([{ attempt: 0, waitingFor: name }]);
    expect(calls).toHaveLength(1);
  });

  test('runs share a concurrency limit, and take their turns in order', async () => {
    const work = held();
    const { start, calls, logged } = await setUp({
      workflows: calling({ dependency: { name, concurrency: 2 } }),
      replies: { work: [work] },
    });
    const runs = [];
    for (const n of [0, 1, 2, 3, 4]) runs.push(await start({ n }));
    await logged(IN_LINE, 3);
    expect(calls).toHaveLength(2);
    work.release();
    await Promise.all(runs.map((run) => run.result()));
    expect(calls.map(({ input }) => input.n)).toEqual([0, 1, 2, 3, 4]);
  });

  test('runs share a rate limit', async () => {
    const workflows = calling({ dependency: { name, rate: { count: 2, per: '1h' } } });
    const { start, calls, logged } = await setUp({ workflows, replies: { work: [] } });
    for (let n = 0; n < 5; n++) await start();
    await logged(IN_LINE, 3);
    expect(calls).toHaveLength(2);
  });

  test('the total timeout runs while a step is in line', async () => {
    const options = { dependency: breaker(1), retry: retries(5), timeout: { after: '10m' } };
    const { error, attempts } = await play(calling(options), { replies: { work: [throttled()] } });
    expect([error.status, error.cause.type, attempts.length]).toEqual([408, 'Throttled', 1]);
  });
});

test('a rate limit is a sliding window', async () => {
  const dependency = { name, rate: { count: 2, per: '1h' } };
  const test = workflow((run) => Promise.all(Array.from({ length: 7 }, () => run.steps.work({}, { dependency }))));
  const { attempts } = await play({ test }, { replies: { work: [] } });
  const hours = attempts.map(({ startedAt }) => Math.round(secondsBetween(attempts[0].startedAt, startedAt) / 3600));
  expect(hours).toEqual([0, 0, 1, 1, 2, 2, 3]);
});

test.each([
  ['a success', 'fine', 4],
  ['a refusal', permanent(), 4],
  ['a benign failure', new Failure({ benign: true, retryAfter: '1h' }), 3],
])('%s between two failures: the breaker lets through the right number of calls', async (_, reply, expected) => {
  const workflows = calling({ dependency: breaker(2), whenUnavailable: 'fail' });
  const { start, calls } = await setUp({ workflows, replies: { work: [unavailable(), reply, unavailable()] } });
  for (let n = 0; n < 6; n++) await errorOf(start());
  expect(calls).toHaveLength(expected);
});

test('a step that gives only the name shares the settings, and its failed probe keeps the breaker open', async () => {
  const test = workflow(async (run) => {
    await run.steps.first({}, { dependency: breaker(1), retry: retries(0) }).catch(() => {});
    return run.steps.second({}, { dependency: { name } });
  });
  const { attempts } = await play({ test }, { replies: { first: [throttled()], second: [throttled(), 'done'] } });
  expect(pauses(attempts).map((seconds) => Math.round(seconds / 60))).toEqual([60, 60]);
});

test('virtual time goes on after a call has failed fast', async () => {
  const options = { dependency: breaker(1), retry: retries(0), whenUnavailable: 'fail' };
  const test = workflow(async (run) => {
    const call = () => run.steps.work({}, options).catch(({ status }) => status);
    return [await call(), await call(), await run.sleep('2h').then(call), await call()];
  });
  expect((await play({ test }, { replies: { work: [throttled(), 'up'] } })).output).toEqual([429, 503, 'up', 'up']);
});

test('a cancelled run leaves the line, and a suspended one lets others pass', async () => {
  const work = held();
  const { start, calls, logged } = await setUp({
    workflows: calling({ dependency: { name, concurrency: 1 } }),
    replies: { work: [work] },
  });
  const runs = {};
  for (const id of ['first', 'cancelled', 'suspended', 'last']) runs[id] = await start({ id });
  await logged(IN_LINE, 3);
  await runs.cancelled.cancel();
  await runs.suspended.suspend();
  expect(await runs.cancelled.carryOn()).toBe('cancelled');
  expect((await runs.cancelled.show()).needsAttention).toBe(false);
  work.release();
  await runs.last.result();
  await runs.suspended.resume();
  await runs.suspended.result();
  expect(calls.map(({ input }) => input.id)).toEqual(['first', 'last', 'suspended']);
});

test('a breaker stays open after a restart, and a deploy can shorten its cooldown', async () => {
  const paying = (cooldown) =>
    calling({ dependency: breaker(1, cooldown), whenUnavailable: 'fail', retry: retries(0) });
  const world = await setUp({ workflows: paying('1h'), replies: { work: [throttled(), 'done'] } });
  await errorOf(world.start());
  await world.reopen();
  expect(await errorOf(world.start())).toMatchObject({ type: 'urn:unwind:error:unavailable' });
  await world.reopen({ workflows: paying('1ms') });
  expect(await (await world.start()).result()).toBe('done');
});

test('1,000 runs make at most 9 calls to a failing service, then one for each cooldown, and one each once it is back', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  let status = 503;
  const answered = { 200: 0, 503: 0 };
  const url = await serve((_, response) => (answered[status]++, response.writeHead(status).end()));
  const { engine, start, logged, lines } = await setUp({
    workflows: file(`
use: { dependencies: { service: { concurrency: 5, breaker: { failures: 5, cooldown: 50ms } } } }
do: [ask: { call: http, with: { method: get, endpoint: '${url}' }, dependency: service, retry: { delay: 0s } }]`),
  });
  const runs = await Promise.all(Array.from({ length: 1000 }, () => start()));
  // Five start at once, and up to four more in place of the failures that come before the breaker opens.
  await logged(/failed with/, 5);
  while ((await engine.count({ status: 'running' })) > 0) await nextTurn();
  const before = lines.filter(({ message }) => /failed with/.test(message)).length;
  expect(before).toBeLessThanOrEqual(9);
  for (const failed of [before, before + 1, before + 2]) {
    await logged(/failed with/, failed);
    expect(answered).toEqual({ 200: 0, 503: failed });
    if (failed === before + 2) status = 200;
    vi.setSystemTime(Date.now() + 50);
  }
  await Promise.all(runs.map((run) => run.result()));
  expect(answered).toEqual({ 200: 1000, 503: before + 2 });
});

test('callers that would rather fail leave the line when the breaker opens, even from behind one that waits', async () => {
  const work = held();
  const dependency = { ...breaker(1), concurrency: 1 };
  const test = workflow((run, { whenUnavailable }) => run.steps.work({}, { dependency, whenUnavailable }));
  const { start, logged, calls } = await setUp({ workflows: { test }, replies: { work: [work] } });
  const runs = [];
  for (const whenUnavailable of ['wait', 'wait', 'fail', 'fail']) runs.push(await start({ whenUnavailable }));
  await logged(IN_LINE, 3);
  work.release(unavailable());
  for (const run of runs.slice(2)) expect(await errorOf(run)).toMatchObject({ type: 'urn:unwind:error:unavailable' });
  expect(calls).toHaveLength(1);
});

test('a probe that is cancelled makes way for the next', async () => {
  const { start, called } = await setUp({
    workflows: calling({ dependency: breaker(1, '1ms') }),
    replies: { work: [throttled(), hang, 'up'] },
  });
  await errorOf(start());
  const probe = await start();
  await called('work', 2);
  const next = await start();
  expect((await next.show()).attempts).toEqual([]);
  await probe.cancel();
  expect(await next.result()).toBe('up');
});
