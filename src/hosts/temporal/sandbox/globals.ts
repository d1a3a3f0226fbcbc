import type { CoreRun } from '../../../core/run.ts';
import { drawsOf, elapsedIn, withoutDrawing } from '../../../workflow/draws.ts';
import { ignoreHostReads } from '../../../workflow/awaited.ts';
import { watchRaces } from '../../../workflow/races.ts';

// The SDK makes `Date` and `Math.random` the same on replay. It shares built-in objects between runs, and gives each run
// its own members of `globalThis`.

const RUN = '__UNWIND_RUN__';

/** The parts of the SDK's state for a run that it has no API for. */
interface Activator {
  currentRandom?: () => number;
  promiseStackStore: { promiseToStack: Map<Promise<unknown>, unknown> };
}

export const activator = () => Reflect.get(globalThis, '__TEMPORAL_ACTIVATOR__') as Activator;

const currentRun = () => Reflect.get(globalThis, RUN) as CoreRun | undefined;

for (const name of ['race', 'any'] as const)
  Reflect.set(Promise, name, watchRaces(name, Reflect.get(Promise, name) as never, currentRun));

// The SDK's promise hook finds the sandbox through the `constructor` of each promise that settles.
ignoreHostReads(() => /\bat getActivator\b/.test(new Error().stack ?? ''));

/** Gives a TypeScript workflow what it has on the embedded host. Each run loads its own modules, so no two runs share a library's pool of random bytes. */
export function provideGlobals(run: CoreRun): void {
  Object.assign(globalThis, {
    [RUN]: run,
    crypto: {
      randomUUID: () => drawsOf(run).uuid(),
      getRandomValues: (target: ArrayBufferView) => (drawsOf(run).fill(target), target),
    },
    performance: { now: () => elapsedIn(run) },
  });
}

/** A query is not replayed, so what it draws must not change what the workflow draws next, from `Math.random` either. */
export function offTheRecord<Result>(run: CoreRun, work: () => Result): Result {
  activator().currentRandom = () => drawsOf(run).fraction();
  try {
    return withoutDrawing(run, work);
  } finally {
    delete activator().currentRandom;
  }
}
