import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { valueOf } from '../../../src/hosts/temporal/wire/payloads.ts';
import { firstRecord } from '../../../src/hosts/temporal/wire/record.ts';
import { Heartbeater } from '../../../src/hosts/temporal/worker/heartbeater.ts';

beforeEach(() => void vi.useFakeTimers({ now: 0, toFake: ['Date', 'performance', 'setInterval', 'clearInterval'] }));
afterEach(() => void vi.useRealTimers());

function beating(heartbeatTimeoutMs = 20_000) {
  const record = firstRecord({ request: { task: 'export' }, scheduledAt: 0 });
  const cancel = new AbortController();
  const sent = [];
  const heartbeat = ({ payload }) => sent.push({ second: Date.now() / 1000, record: valueOf(payload) });
  const context = { info: { heartbeatTimeoutMs }, cancellationSignal: cancel.signal, heartbeat };
  const heartbeater = new Heartbeater(context, record, { bytes: Infinity });
  return { heartbeater, record, cancel, sent, seconds: () => sent.map(({ second }) => second) };
}

test.each([
  [20_000, 30_000, [8, 16, 24]],
  [2000, 3000, [1, 2, 3]],
  [600_000, 61_000, [30, 60]],
])('with a timeout of %i ms, an activity with no progress only keeps itself alive', (timeout, lasts, expected) => {
  const { seconds } = beating(timeout);
  vi.advanceTimersByTime(lasts);
  expect(seconds()).toEqual(expected);
});

test('progress goes out soon at first, then as rarely, and the latest is never left behind', () => {
  const { heartbeater, record, sent, seconds } = beating();
  for (let row = 1; row <= 200; row++) {
    record.attempts.progress = row;
    heartbeater.changed();
    vi.advanceTimersByTime(100);
  }
  vi.advanceTimersByTime(10_000);
  expect(seconds()).toEqual([0.5, 1.5, 3.5, 7.5, 15.5, 23.5]);
  expect(sent.at(-1).record.attempts.progress).toBe(200);
});

test('an activity that expects a cancel asks for it until it has come', () => {
  const { heartbeater, cancel, seconds } = beating();
  vi.advanceTimersByTime(9000);
  heartbeater.expectCancel();
  vi.advanceTimersByTime(2000);
  cancel.abort();
  vi.advanceTimersByTime(5000);
  expect(seconds()).toEqual([8, 9.5, 10.5]);
});
