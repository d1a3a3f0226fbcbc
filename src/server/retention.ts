import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../core/duration.ts';
import { messageOf } from '../core/failure.ts';
import type { Engine } from '../engine/engine.ts';
import type { ServerLog } from './log.ts';

const SHORTEST_PAUSE = 1000;
const LONGEST_PAUSE = 3_600_000;

/** Removes finished runs once they are `age` milliseconds old, and at most a tenth of that or an hour later. */
export async function keepPruning(engine: Engine, age: number, log: ServerLog, until: AbortSignal): Promise<void> {
  const pause = Math.min(LONGEST_PAUSE, Math.max(SHORTEST_PAUSE, age / 10));
  do {
    try {
      const removed = await engine.prune({ olderThan: age });
      if (removed > 0) log('info', `removed ${removed} of the runs that ended over ${formatDuration(age)} ago`);
    } catch (error) {
      if (!until.aborted) log('error', `cannot remove old runs: ${messageOf(error)}`);
    }
  } while (await sleep(pause, true, { signal: until }).catch(() => false));
}
