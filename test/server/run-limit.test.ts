import { expect, onTestFinished, test, vi } from 'vitest';
import { RunLimit } from '../../src/server/run-limit.ts';

function slowlyCounted(most) {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const counts = [];
  const count = () => new Promise((resolve, reject) => counts.push({ resolve, reject }));
  return { counts, limit: new RunLimit(count, most, 'runs') };
}

test('a slow count holds up only the starts that need it, and is not made again at once', async () => {
  const { counts, limit } = slowlyCounted(3);
  const first = limit.admit(0);
  counts[0].resolve(0);
  await first;

  vi.advanceTimersByTime(1000);
  await Promise.all([limit.admit(0), limit.admit(1)]);
  vi.advanceTimersByTime(10_000);
  const late = [limit.admit(0), limit.admit(0)];
  counts[1].resolve(0);
  expect(await Promise.allSettled(late)).toMatchObject([{ status: 'fulfilled' }, { reason: { code: 'overloaded' } }]);

  vi.advanceTimersByTime(10_000);
  await expect(limit.admit(0)).rejects.toThrow('the limit of 3 runs');
  expect(counts).toHaveLength(2);
});

test('a count that fails is the answer to a start, and is made again', async () => {
  const { counts, limit } = slowlyCounted(1);
  const first = limit.admit(0);
  counts[0].reject(new Error('the store is down'));
  await expect(first).rejects.toThrow('the store is down');
  vi.advanceTimersByTime(1000);
  const second = limit.admit(0);
  counts[1].resolve(0);
  await second;
});
