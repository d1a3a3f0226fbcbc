import type { Place } from '../../core/place.ts';
import type { CoreRun } from '../../core/run.ts';

const TASKS_BETWEEN_LULLS = 1000;
/** How long passes are held for one that is slow to stop. It grows while lulls keep failing. */
const PATIENCE = { first: 5000, factor: 4, most: 300_000 };

/**
 * Brings a concurrent loop to rest now and then, since history restarts only with no step in flight. First no new pass
 * starts. Passes that go on for long are then held between two tasks. It goes by a count of tasks, and not by the
 * host's wish to restart, which replay would not repeat.
 */
export class Lull {
  private readonly interval: number;
  private tasks = 0;
  private holdFrom: number;
  private patience = PATIENCE.first;
  private held: (() => void)[] = [];
  private asleep = 0;
  private wake: (() => void) | undefined;

  constructor(
    private readonly run: CoreRun,
    private readonly place: Place,
    width: number,
    private readonly startPasses: () => void,
  ) {
    this.interval = Math.max(TASKS_BETWEEN_LULLS, 3 * width);
    this.holdFrom = 2 * this.interval;
  }

  get isWanted(): boolean {
    return this.tasks >= this.interval;
  }

  /** Comes before each task of a pass, and may hold it. */
  reach(place: Place): Promise<void> | undefined {
    if (++this.tasks === this.interval) this.wake?.();
    if (this.tasks < this.holdFrom || !isDescribed(place)) return undefined;
    return new Promise<void>((resolve) => this.held.push(resolve)).then(() => place.scope.throwIfCancelled());
  }

  /** A timer keeps its deadline across a restart, so a pass that only sleeps is at rest already. */
  async during(sleep: Promise<void>, place: Place): Promise<void> {
    if (!isDescribed(place)) return sleep;
    this.asleep++;
    await sleep.finally(() => this.asleep--);
  }

  /** Runs the passes, and lets the run restart at each lull and nowhere else. */
  async around(start: () => Promise<void>, running: () => number): Promise<void> {
    const { run, place } = this;
    let isOver = false;
    let passes: Promise<void> | undefined;
    const untilRest = async () => {
      passes ??= start().then(() => ((isOver = true), this.wake?.()));
      for (;;) {
        if (!isOver && !this.isWanted) await new Promise<void>((resolve) => (this.wake = resolve));
        if (isOver || (await this.comesToRest(() => this.held.length + this.asleep >= running()))) return;
        this.goOn();
      }
    };
    for (await run.uninterrupted(untilRest); !isOver; await run.uninterrupted(() => (this.afterRest(), untilRest()))) {
      const restart = run.checkpoint(place.scope, { isRare: true });
      if (restart) await restart;
    }
  }

  private async comesToRest(isAtRest: () => boolean): Promise<boolean> {
    const { host } = this.run;
    const timer = this.place.scope.child();
    let gaveUp = timer.cancelled;
    if (!gaveUp) void host.sleep(`${this.place.position}:lull`, this.patience, timer).then(() => (gaveUp = true));
    if (!gaveUp) await host.until(() => gaveUp || isAtRest());
    const rests = !gaveUp;
    timer.cancel();
    timer.close();
    this.patience = rests ? PATIENCE.first : Math.min(this.patience * PATIENCE.factor, PATIENCE.most);
    return rests;
  }

  /** The frames of held passes may have made the state too large, so no new pass starts until those have ended. */
  private afterRest(): void {
    if (this.held.length === 0) return this.goOn();
    this.holdFrom = this.tasks + this.interval;
    for (const release of this.held.splice(0)) release();
  }

  private goOn(): void {
    this.tasks = 0;
    this.holdFrom = 2 * this.interval;
    for (const release of this.held.splice(0)) release();
    this.startPasses();
  }
}

/** Whether the pass's frame says all that is going on at this place. */
const isDescribed = ({ branched, committing }: Place) => !branched && !committing;
