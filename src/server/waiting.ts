import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiContext } from './context.ts';

const SHORTEST_PAUSE = 5;
const LONGEST_PAUSE = 250;
/** A look that is slow, at a long history say, gets at most a tenth of the process. */
const PAUSE_PER_LOOK = 10;

/**
 * Yields at once and then again and again, until the time is up, the caller has gone or the server drains. Looking again
 * works on every host, whichever process has the run, and leaves nothing behind when it stops.
 */
export async function* looks({ env }: ApiContext, draining: AbortSignal, patience = Infinity): AsyncGenerator<void> {
  const deadline = performance.now() + patience;
  for (let pause = SHORTEST_PAUSE; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE)) {
    const before = performance.now();
    yield;
    const now = performance.now();
    const next = Math.min(deadline, now + Math.max(pause, (now - before) * PAUSE_PER_LOOK));
    if (now >= deadline) return;
    do {
      if (draining.aborted || env.outgoing.closed) return;
      await sleep(Math.min(LONGEST_PAUSE, Math.max(1, next - performance.now())));
    } while (performance.now() < next);
  }
}
