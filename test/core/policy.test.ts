import { expect, test } from 'vitest';
import { toMilliseconds } from '../../src/core/duration.ts';
import { toRetryPolicy, toStepPolicy } from '../../src/core/policy.ts';
import { afterFailedAttempt, nextDelay } from '../../src/core/retry.ts';

const error = { type: 'Down', status: 503 };
const situation = (failures, more) => ({ error, failures, elapsed: 0, random: () => 0.5, ...more });

test.each([
  [{}, [1000, 1000, 1000, 1000]],
  [{ delay: '2s', backoff: { linear: { max: '7s' } } }, [2000, 4000, 6000, 7000]],
  [{ backoff: { exponential: { factor: 3, max: '10s' } } }, [1000, 3000, 9000, 10_000]],
  [{ jitter: { from: '100ms', to: '300ms' }, limit: { attempt: { count: 2 } } }, [1200, 1200, undefined, undefined]],
])('delays under %j', (options, delays) => {
  expect([1, 2, 3, 4].map((failures) => nextDelay(toRetryPolicy(options), situation(failures)))).toEqual(delays);
});

test('a delay stays a valid time however many attempts have failed', () => {
  expect(nextDelay(toRetryPolicy({ backoff: { exponential: {} } }), situation(5000))).toBe(toMilliseconds('P100Y'));
});

test('a limit of duration surfaces the last error, and a total timeout wraps it', () => {
  const late = situation(1, { elapsed: 9500 });
  expect(afterFailedAttempt(toStepPolicy({ retry: { limit: { duration: '10s' } } }), late)).toEqual({ error });
  expect(afterFailedAttempt(toStepPolicy({ retry: {}, timeout: { after: '10s' } }), late)).toMatchObject({
    error: { status: 408, cause: error },
  });
});

test.each([
  [{ timeout: '30s' }, /timeout is an object, with any of after/],
  [{ retry: { count: 3 } }, /retry has no setting "count"/],
  [{ retry: { limit: { atempt: {} } } }, /Did you mean "attempt"/],
  [{ whenUnavailable: 'fails' }, /wait or fail/],
  [{ readOnly: 'no' }, /true or false/],
  [{ dependency: { name: 'bank', concurrency: 0 } }, /at least 1/],
])('%j is refused', (options, message) => {
  expect(() => toStepPolicy(options)).toThrow(message);
});

test.each([
  ['250ms', 250],
  ['1.1s', 1100],
  ['3d', 259_200_000],
  ['PT1M30S', 90_000],
  [{ minutes: 1, milliseconds: 5 }, 60_005],
])('%j is %i ms', (duration, milliseconds) => {
  expect(toMilliseconds(duration)).toBe(milliseconds);
});

test.each(['', '5', '-1s', 'PT', '1 fortnight', {}, { weeks: 1 }, null, NaN, 'P101Y'])(
  '%j is no duration',
  (duration) => {
    expect(() => toMilliseconds(duration)).toThrow(RangeError);
  },
);
