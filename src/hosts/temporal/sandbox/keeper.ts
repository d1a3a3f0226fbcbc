import { CancellationScope, condition, sleep } from '@temporalio/workflow';
import type { BlobOwner } from '../wire/overflow.ts';
import { Runner } from './errands.ts';

/** Milliseconds between looks at the owner. Each look is billed and adds events, so they grow rare. */
const WAIT = { first: 600_000, factor: 4, longest: 30 * 86_400_000 };

/**
 * Holds its first argument. With no owner it stays open until it is released. With one, it ends after that execution
 * has, however that ends, and so can be read for as long as the owner's history can.
 */
export function keeper(_: string, owner?: Omit<BlobOwner, 'taskQueue'> | string): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    // The keeper of a task queue's settings has text there, as a test of keys.
    if (typeof owner !== 'object') return condition(() => false);
    const errands = new Runner();
    for (let wait = WAIT.first; ; wait = Math.min(wait * WAIT.factor, WAIT.longest)) {
      await sleep(wait);
      if (!(await errands.run('isInUse', owner))) return;
    }
  });
}
