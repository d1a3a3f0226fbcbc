import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Isolation } from '../../../src/hosts/shared/isolation.ts';
import { LocalLimiter } from '../../../src/hosts/shared/limiter.ts';
import { acquirePermit } from '../../../src/hosts/shared/permits.ts';
import { WaitQueues } from '../../../src/hosts/shared/wait-queue.ts';
import { VirtualTime } from '../../../src/verify/kit/virtual-time.ts';

const POLL = 100;
const DOWN = { how: 'failed', error: { type: 'Down', status: 503 } };

/** One process's view of a limiter that is kept elsewhere. It answers a turn later, and polls while all slots are taken. */
function remote(shared, calls) {
  let last = { nextSlotAt: 0, availableAt: 0 };
  return {
    status: () => last,
    async take(dependency, now) {
      calls.push(now);
      const slot = shared.take(dependency, now);
      const status = shared.status(dependency, now);
      await nextTurn();
      if (!slot) return void (last = { ...status, nextSlotAt: Math.min(status.nextSlotAt, now + POLL) });
      return { release: (...outcome) => nextTurn().then(() => slot.release(...outcome)) };
    },
  };
}

function setUp(limits) {
  const time = new VirtualTime(0);
  const clock = { now: () => time.now(), at: (at, callback) => time.setTimeout(callback, at - time.now()) };
  const [shared, calls, permits, refusals] = [new LocalLimiter(), [], new Map(), new Map()];
  let since = 0;
  const newProcess = () => {
    const sources = { waitQueues: new WaitQueues(() => remote(shared, calls)), isolation: new Isolation(time) };
    return (name, failFast = false) => {
      const policy = { dependency: { name: 'bank', ...limits }, failFast };
      const grant = (permit) => permits.set(name, permit);
      const refuse = (error) => refusals.set(name, error);
      return acquirePermit(sources, { policy, isSuspect: false, grant, refuse }, { since: since++, clock });
    };
  };
  /** The names that have had a permit, once the limiter has answered and this much time has passed. */
  async function granted(after = 0) {
    if (after > 0) time.moveTo(time.now() + after);
    for (let turn = 0; turn < 10; turn++) await nextTurn();
    return [...permits.keys()];
  }
  return { newProcess, granted, permits, refusals, calls };
}

describe('a limiter that answers asynchronously', () => {
  test('holds `concurrency` across processes, and each queue keeps its order', async () => {
    const { newProcess, granted, permits, calls } = setUp({ concurrency: 1 });
    const [one, other] = [newProcess(), newProcess()];
    one('a');
    for (const name of ['b', 'c', 'd']) other(name);
    expect(await granted()).toEqual(['a']);
    expect(calls, 'only the first of a queue asks').toHaveLength(2);

    permits.get('a').release();
    expect(await granted()).toEqual(['a']);
    expect(await granted(POLL)).toEqual(['a', 'b']);
    permits.get('b').release();
    expect(await granted()).toEqual(['a', 'b', 'c']);
  });

  test('gives a slot to the next waiter if the one that asked has left, or else gives it back', async () => {
    const { newProcess, granted, permits } = setUp({ concurrency: 1 });
    const acquire = newProcess();
    acquire('gone').cancel();
    expect(await granted()).toEqual([]);
    const leaving = acquire('leaving');
    acquire('next');
    leaving.cancel();
    expect(await granted()).toEqual(['next']);
    permits.get('next').release();
  });

  test('asks again at once if a slot was released while a denial was on its way', async () => {
    const { newProcess, granted, permits } = setUp({ concurrency: 1 });
    const acquire = newProcess();
    acquire('a');
    await granted();
    permits.get('a').release();
    acquire('b');
    expect(await granted()).toEqual(['a', 'b']);
  });

  test("opens the breaker for another process's steps", async () => {
    const { newProcess, granted, permits, refusals } = setUp({ breaker: { failures: 1, cooldown: POLL } });
    const [one, other] = [newProcess(), newProcess()];
    one('a');
    await granted();
    permits.get('a').release(DOWN);
    await granted();
    other('waits');
    other('fails fast', true);
    expect(await granted()).toEqual(['a']);
    expect(refusals.get('fails fast')).toMatchObject({ status: 503, retryAfter: `${POLL}ms` });
    expect(await granted(POLL)).toEqual(['a', 'waits']);
  });
});
