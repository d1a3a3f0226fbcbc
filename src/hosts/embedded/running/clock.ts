import type { Time } from '../../../steps/time.ts';

interface Alarm {
  time: number;
  ring: (() => void) | undefined;
}

const LONGEST_STANDSTILL = 5000;

/** A run's time. It never goes back, and runs ahead of the machine's by what was skipped, or lost when that was set back. */
export class Clock {
  /** The earliest first. Only that one has a timer. */
  private readonly alarms: Alarm[] = [];
  private disarm: (() => void) | undefined;

  constructor(
    private readonly source: Time,
    public skipped = 0,
    private latest = 0,
    private readonly onSetBack?: (milliseconds: number) => void,
  ) {}

  now(): number {
    const behind = this.latest - (this.source.now() + this.skipped);
    if (behind <= 0) return (this.latest -= behind);
    // Standing still until the machine's clock had caught up would hold every timer for as long as it was wrong.
    if (behind > LONGEST_STANDSTILL) {
      this.skipped += behind;
      this.onSetBack?.(behind);
    }
    return this.latest;
  }

  /** Calls `ring` no earlier than `time`, and never at once. Returns the way to cancel that. */
  at(time: number, ring: () => void): () => void {
    const alarm: Alarm = { time, ring };
    const index = this.countDueBy(time);
    this.alarms.splice(index, 0, alarm);
    if (index === 0) this.arm();
    return () => {
      alarm.ring = undefined;
      const found = this.alarms.lastIndexOf(alarm, this.countDueBy(time) - 1);
      if (found >= 0) this.alarms.splice(found, 1);
      if (found === 0) this.arm();
    };
  }

  /** Moves on to the earliest alarm, and returns how far that was. */
  skipAhead(): number {
    const [first] = this.alarms;
    const gap = first ? first.time - this.now() : 0;
    if (gap <= 0) return 0;
    this.skipped += gap;
    this.latest += gap;
    this.arm();
    return gap;
  }

  private countDueBy(time: number): number {
    let [low, high] = [0, this.alarms.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.alarms[middle]!.time <= time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private arm(): void {
    const [first] = this.alarms;
    this.disarm?.();
    this.disarm = first && this.source.setTimeout(() => this.ringDue(), Math.max(0, first.time - this.now()));
  }

  /** None may be due: Node's timers can be a millisecond early, and the machine's clock can be set back. */
  private ringDue(): void {
    const due = this.alarms.splice(0, this.countDueBy(this.now()));
    this.arm();
    for (const alarm of due) alarm.ring?.();
  }
}
