import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { drainAttempts, type WorkInFlight } from '../../../src/hosts/shared/shutdown.ts';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

async function timeline(grace: number, work: Partial<WorkInFlight> = {}): Promise<string[]> {
  const events: string[] = [];
  const note = (event: string) => void events.push(`${event} ${Date.now()}`);
  void drainAttempts({ drained: new Promise(() => {}), interrupt: note, ...work }, grace).then(() => note('done'));
  await vi.runAllTimersAsync();
  return events;
}

test.each([1000, 2 ** 32])('attempts that outlast a grace of %d ms are stopped, and then abandoned', async (grace) => {
  expect(await timeline(grace)).toEqual([`stop ${grace}`, `abandon ${grace + 5000}`, `done ${grace + 10_000}`]);
});

test('shutdown ends as soon as the work has drained, and leaves no timer', async () => {
  const events = await timeline(1000, { drained: new Promise((resolve) => setTimeout(resolve, 300)) });
  expect([events.at(-1), Date.now()]).toEqual(['done 300', 300]);
});

test('shutdown does not wait for results that cannot be recorded', async () => {
  expect(await timeline(1000, { canRecord: () => false })).toHaveLength(3);
  expect(Date.now()).toBeLessThan(10);
});
