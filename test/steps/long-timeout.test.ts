import { expect, onTestFinished, test, vi } from 'vitest';
import { setLongTimeout } from '../../src/steps/time.ts';

const LENGTHS = [10, 2 ** 31 - 1, 2 ** 31, 2 ** 33];

function almostDue(milliseconds) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const fired = vi.fn();
  const cancel = setLongTimeout(fired, milliseconds);
  vi.advanceTimersByTime(milliseconds - 1);
  return { fired, cancel };
}

test.each(LENGTHS)('a timeout of %d ms fires on time, and not before', (milliseconds) => {
  const { fired } = almostDue(milliseconds);
  expect(fired).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(fired).toHaveBeenCalledOnce();
});

test.each(LENGTHS)('a timeout of %d ms can be cancelled to the last', (milliseconds) => {
  almostDue(milliseconds).cancel();
  expect(vi.getTimerCount()).toBe(0);
});
