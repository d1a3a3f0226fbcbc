import type { Place } from '../../core/place.ts';
import type { CoreRun } from '../../core/run.ts';

const TASKS_BETWEEN_BARRIERS = 1000;
/** How long to wait for a slow pass before giving up on quiescing. It grows while barriers keep timing out. */
const QUIESCE_TIMEOUT = { first: 5000, factor: 4, most: 300_000 };

/**
 * Quiesces a concurrent loop periodically, since its history can restart only with no step in flight. First, no new
 * pass starts. Long passes are then held between two tasks. The barrier is triggered by a count of tasks and not by the
 * host's `shouldRestart`, which may answer differently on replay.
 */
export class Barrier {
  private readonly interval: number;
  private tasks = 0;
  private holdFrom: number;
  private timeout = QUIESCE_TIMEOUT.first;
  private held: (() => void)[] = [];
  private asleep = 0;
  private wake: (() => void) | undefined;

  constructor(
    private readonly run: CoreRun,
    private readonly place: Place,
    width: number,
    private readonly startPasses: () => void,
  ) {
    this.interval = Math.max(TASKS_BETWEEN_BARRIERS, 3 * width);
    this.holdFrom = 2 * this.interval;
  }

  get isDue(): boolean {
    return this.tasks >= this.interval;
  }

  /** Called before each task of a pass. The pass must wait for the promise, if there is one. */
  reach(place: Place): Promise<void> | undefined {
    if (++this.tasks === this.interval) this.wake?.();
    if (this.tasks < this.holdFrom || !isResumable(place)) return undefined;
    return new Promise<void>((resolve) => this.held.push(resolve)).then(() => place.scope.throwIfCancelled());
  }

  /** A timer keeps its deadline across a restart, so a sleeping pass counts as quiesced. */
  async during(sleep: Promise<void>, place: Place): Promise<void> {
    if (!isResumable(place)) return sleep;
    this.asleep++;
    await sleep.finally(() => this.asleep--);
  }

  /** Runs the passes, and lets the run restart only while they are quiesced. */
  async around(start: () => Promise<void>, running: () => number): Promise<void> {
    const { run, place } = this;
    let isOver = false;
    let passes: Promise<void> | undefined;
    const untilQuiesced = async () => {
      passes ??= start().then(() => ((isOver = true), this.wake?.()));
      for (;;) {
        if (!isOver && !this.isDue) await new Promise<void>((resolve) => (this.wake = resolve));
        if (isOver || (await this.quiesce(() => this.held.length + this.asleep >= running()))) return;
        this.resume();
      }
    };
    for (
      await run.uninterrupted(untilQuiesced);
      !isOver;
      await run.uninterrupted(() => (this.afterQuiescing(), untilQuiesced()))
    ) {
      const restart = run.checkpoint(place.scope, { isRare: true });
      if (restart) await restart;
    }
  }

  private async quiesce(isQuiesced: () => boolean): Promise<boolean> {
    const { host } = this.run;
    const timer = this.place.scope.child();
    let gaveUp = timer.cancelled;
    // Histories have recorded this timer under its present id.
    if (!gaveUp) void host.sleep(`${this.place.position}:lull`, this.timeout, timer).then(() => (gaveUp = true));
    if (!gaveUp) await host.until(() => gaveUp || isQuiesced());
    const hasQuiesced = !gaveUp;
    timer.cancel();
    timer.close();
    this.timeout = hasQuiesced
      ? QUIESCE_TIMEOUT.first
      : Math.min(this.timeout * QUIESCE_TIMEOUT.factor, QUIESCE_TIMEOUT.most);
    return hasQuiesced;
  }

  /** The frames of held passes may have made the state too large, so no new pass starts until those have ended. */
  private afterQuiescing(): void {
    if (this.held.length === 0) return this.resume();
    this.holdFrom = this.tasks + this.interval;
    for (const release of this.held.splice(0)) release();
  }

  private resume(): void {
    this.tasks = 0;
    this.holdFrom = 2 * this.interval;
    for (const release of this.held.splice(0)) release();
    this.startPasses();
  }
}

/** Whether the pass's frame is enough to resume from this place. */
const isResumable = ({ branched, committing }: Place) => !branched && !committing;
