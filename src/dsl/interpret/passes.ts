import type { Json } from '../../core/json.ts';
import { EndOfRun, type Settled, undoStoppedByEnd } from '../../core/parallel.ts';
import type { Place } from '../../core/place.ts';
import type { Activation } from './activation.ts';
import type { ListFrame } from './list.ts';
import { Barrier } from './barrier.ts';

/** A concurrent loop's progress, which is saved in the run's state. */
export interface PassesFrame {
  /** Where its undos begin. */
  mark: number;
  width: number;
  /** How many passes there are to be. */
  count: number;
  /** The result of each pass that has started, or null until it ends. */
  results: Json[];
  /** The frames of the passes in progress, by index. */
  open: Record<number, ListFrame>;
}

export interface PassWork {
  /** The frame of a new pass, or nothing if no more are to start. */
  begin(index: number): ListFrame | undefined;
  run(index: number, frame: ListFrame, place: Place, barrier: Barrier | undefined): Promise<Json>;
}

/**
 * Runs up to `width` passes at a time. The first that fails cancels the others, and its error is thrown once they have
 * stopped.
 */
export async function runPasses(active: Activation, place: Place, loop: PassesFrame, work: PassWork): Promise<Json[]> {
  const { run } = active;
  const scope = place.scope.child();
  // Beside other work, or inside an undo or a point of no return, no restart can happen.
  const restarts = !(place.branched || place.undoing || place.committing);
  const barrier = restarts ? new Barrier(run, { ...place, scope }, loop.width, fill) : undefined;
  const stopped: Settled<Json>[] = [];
  let failure: { error: unknown } | undefined;
  let running = 0;
  let finish!: () => void;
  const finished = new Promise<void>((resolve) => (finish = resolve));

  function fail(error: unknown): void {
    failure ??= { error };
    scope.cancel();
  }

  async function pass(index: number, frame: ListFrame): Promise<void> {
    const inner = { ...active.below(place, `@${index}`), scope, branched: !restarts };
    const { position } = inner;
    running++;
    try {
      const result = await work.run(index, frame, inner, barrier);
      loop.results[index] = result;
      if (failure) stopped.push({ position, ok: true, result });
    } catch (error) {
      if (failure) stopped.push({ position, ok: false, error });
      fail(error);
    }
    delete loop.open[index];
    running--;
    fill();
  }

  function fill(): void {
    const hasMore = () => !scope.cancelled && loop.results.length < loop.count;
    try {
      while (hasMore() && running < loop.width && !barrier?.isDue) {
        const index = loop.results.length;
        const frame = work.begin(index);
        if (!frame) loop.count = index;
        else void pass(loop.results.push(null) - 1, (loop.open[index] = frame));
      }
    } catch (error) {
      fail(error);
    }
    if (running === 0 && !hasMore()) finish();
  }

  function start(): Promise<void> {
    for (const [index, frame] of Object.entries(loop.open)) void pass(Number(index), frame);
    fill();
    return finished;
  }

  await (barrier ? barrier.around(start, () => running) : run.uninterrupted(start));
  scope.close();
  if (failure?.error instanceof EndOfRun) await undoStoppedByEnd(run, place, loop.mark, stopped);
  if (failure) throw failure.error;
  place.scope.throwIfCancelled();
  return loop.results;
}
