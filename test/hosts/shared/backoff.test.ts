import { afterEach, expect, test, vi } from 'vitest';
import { Backoff } from '../../../src/hosts/shared/backoff.ts';

afterEach(() => void vi.useRealTimers());

test('delays double up to the longest, and start again after a reset', () => {
  const backoff = new Backoff(100, 500);
  expect(Array.from({ length: 5 }, () => backoff.fail())).toEqual([100, 200, 400, 500, 500]);
  backoff.reset();
  expect([backoff.isFailing, backoff.isWaiting, backoff.fail()]).toEqual([false, false, 100]);
});

test('a caller that polls waits out the delay, whatever happens to the time of day', () => {
  vi.useFakeTimers({ toFake: ['performance', 'Date'] });
  const backoff = new Backoff(100, 500);
  backoff.fail();
  vi.advanceTimersByTime(99);
  expect(backoff.isWaiting).toBe(true);
  vi.setSystemTime(0);
  vi.advanceTimersByTime(1);
  expect([backoff.isWaiting, backoff.isFailing]).toEqual([false, true]);
});
