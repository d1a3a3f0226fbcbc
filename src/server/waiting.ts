import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiContext } from './context.ts';
import { bindingsOf } from './node.ts';

const SHORTEST_PAUSE = 5;
const LONGEST_PAUSE = 250;
/**
 * After a slow poll, of a long history say, pause this many times as long, so that polling takes about a tenth of the
 * process.
 */
const SLOW_POLL_FACTOR = 10;
const LONGEST_SLOW_PAUSE = 3000;

const isDisconnected = (request: Request) => bindingsOf(request)?.outgoing.closed ?? request.signal.aborted;

interface Wait {
  context: ApiContext;
  draining: AbortSignal;
  /** In milliseconds. */
  timeout?: number;
}

/**
 * Polls until `isOver`, the timeout, the caller's disconnection or a drain. Polling works on every host, whichever
 * process owns the run, and needs no clean-up.
 */
export async function waitUntil(
  { context, draining, timeout = Infinity }: Wait,
  isOver: () => boolean | Promise<boolean>,
): Promise<void> {
  const deadline = performance.now() + timeout;
  for (let pause = SHORTEST_PAUSE; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE)) {
    const before = performance.now();
    if ((await isOver()) || performance.now() >= deadline) return;
    const now = performance.now();
    const slowPause = Math.min(LONGEST_SLOW_PAUSE, (now - before) * SLOW_POLL_FACTOR);
    const next = Math.min(deadline, now + Math.max(pause, slowPause));
    do {
      await sleep(Math.min(LONGEST_PAUSE, Math.max(1, next - performance.now())));
      if (draining.aborted || isDisconnected(context.req.raw)) return;
    } while (performance.now() < next);
  }
}
