import { once } from 'node:events';
import { Cancelled } from 'unwind';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startUnwind } from '../support/command.ts';
import { file, play, setUp } from '../support/engine.ts';
import { hang, held, throttled } from '../support/steps.ts';
import { calling, LANGUAGES, retries } from './support.ts';

/** An attempt's timeouts go by the machine's timers, even under virtual time. */
function holdTimers() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

async function begin(workflows, replies) {
  const world = await setUp({ workflows, replies });
  holdTimers();
  const run = await world.start();
  await world.called('work');
  return { ...world, run, ended: async () => (await run.carryOn(), run.show()) };
}

const undone = (undo, timeout = '{ attempt: 1m }') =>
  file(`do: [work: { call: work, timeout: ${timeout}, undo: ${undo} }]`);
const UNDO = "[back: { call: back, with: { output: '${ . }' } }]";

describe.each(Object.entries(LANGUAGES))('in %s', (_, calling) => {
  test('an attempt that times out is told why, and the next one is made', async () => {
    let reason;
    const slow = (_, step) => hang(_, step).catch((error) => (reason = error));
    const options = { timeout: { attempt: '20ms' }, retry: retries(1) };
    const { output, attempts } = await play(calling(options), { replies: { work: [slow, 'done'] } });
    expect(reason).toMatchObject({ status: 408, detail: 'the attempt took over 20ms' });
    expect([output, attempts[0].outcomeUnknown]).toEqual(['done', true]);
  });

  test('the total timeout cuts an attempt short, and that is the last', async () => {
    const options = { timeout: { after: '10m', attempt: '1h' }, retry: retries(5, '0s') };
    const { ended, called } = await begin(calling(options), { work: [throttled(), hang] });
    await called('work', 2);
    vi.advanceTimersByTime(600_000);
    const { error, attempts } = await ended();
    expect(error).toMatchObject({ detail: 'no attempt succeeded within 10m', cause: { type: 'Throttled' } });
    expect(attempts).toHaveLength(2);
  });

  test('heartbeats keep an attempt alive, and its progress outlasts attempts that report none', async () => {
    let step;
    const options = { timeout: { heartbeat: '10s' }, retry: retries(2, '0s') };
    const work = [(_, given) => hang(_, (step = given)), (_, { heartbeat }) => (heartbeat(), throttled()), 'done'];
    const { ended, calls } = await begin(calling(options), { work });
    for (const row of [1, 2, 3]) {
      vi.advanceTimersByTime(9999);
      step.heartbeat({ row });
    }
    expect(step.signal.aborted).toBe(false);
    vi.advanceTimersByTime(10_000);
    expect((await ended()).attempts[0].error.detail).toBe('no heartbeat for 10s');
    expect(calls.map(({ progress }) => progress)).toEqual([undefined, { row: 3 }, { row: 3 }]);
  });
});

test.each([
  ['5 minutes by default', {}, 300_000],
  ['the total timeout, if only that is set', { timeout: { after: '1h' } }, 3_600_000],
  ["a limit past the range of Node's timers", { timeout: { attempt: '30d' } }, 30 * 86_400_000],
])('an attempt has %s', async (_, options, limit) => {
  let signal;
  const { ended } = await begin(calling(options), { work: [(_, step) => (({ signal } = step), hang(_, step))] });
  vi.advanceTimersByTime(limit - 60_000);
  expect(signal.aborted).toBe(false);
  vi.advanceTimersByTime(60_000);
  expect((await ended()).error.status).toBe(408);
});

test('a success within the grace period is undone with its output', async () => {
  const work = held();
  const { ended, callsOf } = await begin(undone(UNDO), { work: [work], back: [] });
  vi.advanceTimersByTime(64_999);
  work.release('payment-1');
  expect(await ended()).toMatchObject({ status: 'faulted', error: { status: 408 }, needsAttention: false });
  expect(callsOf('back')[0].input).toEqual({ output: 'payment-1' });
});

test.each([
  ['heeds its signal is settled', hang, 60_000, false],
  ['outlasts the grace period stays unknown', held(), 65_000, true],
])('after an undo of its attempt, a step that %s', async (_, work, wait, needsAttention) => {
  const { ended, order } = await begin(undone(`{ after: attempt, do: ${UNDO} }`), { work: [work], back: [] });
  vi.advanceTimersByTime(wait);
  expect(await ended()).toMatchObject({ status: 'faulted', needsAttention });
  expect(order()).toEqual(['work', 'back']);
});

test('a read-only step is not waited for', async () => {
  const { status, needsAttention } = await play(calling({ readOnly: true, timeout: { attempt: '10ms' } }), {
    replies: { work: [held()] },
  });
  expect([status, needsAttention]).toEqual(['faulted', false]);
});

test('a step that succeeds after a cancel is undone', async () => {
  const work = async (_, { signal }) => (await once(signal, 'abort'), signal.reason instanceof Cancelled);
  const { run, ended, callsOf } = await begin(undone(UNDO), { work: [work], back: [] });
  await run.cancel();
  expect(await ended()).toMatchObject({ status: 'cancelled', needsAttention: false });
  expect(callsOf('back')[0].input).toEqual({ output: true });
});

test('progress is handed on after a kill, which spends no retry', async () => {
  const { folder, engine } = await setUp();
  folder.write('work.yaml', calling());
  folder.write(
    'steps.mjs',
    `export function work(_, step) {
      if (step.attempt > 1) return step.lastHeartbeat;
      step.heartbeat({ row: 41 });
      console.error('beating');
      return new Promise(() => {});
    }`,
  );
  const run = () => startUnwind('run work.yaml --steps steps.mjs --db runs.db --id r'.split(' '), { cwd: folder.root });
  const first = run();
  await first.printed(/beating/);
  await expect.poll(async () => (await engine.run('r').show()).pending[0].lastHeartbeat).toEqual({ row: 41 });
  first.child.kill('SIGKILL');
  await first.result;
  expect(JSON.parse((await run().result).stdout)).toEqual({ row: 41 });
});
