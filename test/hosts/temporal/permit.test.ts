import { expect, test } from 'vitest';
import { Isolation } from '../../../src/hosts/shared/isolation.ts';
import { WaitQueues } from '../../../src/hosts/shared/wait-queue.ts';
import { awaitPermit } from '../../../src/hosts/temporal/worker/permit.ts';
import { MACHINE_TIME } from '../../../src/steps/time.ts';

test("a long queue holds only some of a worker's slots, and a step that comes back keeps its place", async () => {
  const sources = { waitQueues: new WaitQueues(), isolation: new Isolation(MACHINE_TIME, async () => {}) };
  const policy = { dependency: { name: 'bank', concurrency: 1 } };
  const waits = Array.from({ length: 302 }, () => new AbortController());
  const start = Date.now() - 3_600_000;
  const join = (index, since) =>
    awaitPermit(sources, { policy, isSuspect: false }, { since, signal: waits[index].signal });

  const inFlight = await join(300, start);
  const answers = Array.from({ length: 300 }, (_, index) => join(index, start + index));
  const delays = (await Promise.all(answers.slice(250))).map(({ retryIn }) => retryIn);
  expect(Math.max(...delays)).toBeGreaterThan(60_000);
  expect(Math.max(...delays)).toBeLessThanOrEqual(300_000);

  const oldest = join(301, start - 1);
  inFlight.permit.release();
  expect(await oldest).toHaveProperty('permit');
  for (const wait of waits) wait.abort();
});
