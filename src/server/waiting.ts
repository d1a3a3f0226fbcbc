import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiContext } from './context.ts';

const SHORTEST_PAUSE = 5;
const LONGEST_PAUSE = 250;
/** A look that is slow, at a long history say, gets at most a tenth of the process. */
const PAUSE_PER_LOOK = 10;
const LONGEST_REST = 3000;

interface Wait {
  context: ApiContext;
  draining: AbortSignal;
  /** In milliseconds. */
  patience?: number;
}

/**
 * Looks until `isOver` says so, the time is up, the caller has gone or the server drains. Looking again works on every
 * host, whichever process has the run, and leaves nothing behind when it stops.
 */
export async function waitUntil(
  { context, draining, patience = Infinity }: Wait,
  isOver: () => boolean | Promise<boolean>,
): Promise<void> {
  const deadline = performance.now() + patience;
  for (let pause = SHORTEST_PAUSE; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE)) {
    const before = performance.now();
    if ((await isOver()) || performance.now() >= deadline) return;
    const now = performance.now();
    const rest = Math.min(LONGEST_REST, (now - before) * PAUSE_PER_LOOK);
    const next = Math.min(deadline, now + Math.max(pause, rest));
    do {
      await sleep(Math.min(LONGEST_PAUSE, Math.max(1, next - performance.now())));
      if (draining.aborted || context.env.outgoing.closed) return;
    } while (performance.now() < next);
  }
}
