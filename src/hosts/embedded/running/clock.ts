import type { Time } from '../../../steps/time.ts';

interface Alarm {
  time: number;
  ring: () => void;
  disarm?: () => void;
}

/** A run's time. It never goes back, and runs ahead of the machine's by what virtual time has skipped. */
export class Clock {
  private readonly alarms = new Set<Alarm>();

  constructor(
    private readonly source: Time,
    public skipped = 0,
    private latest = 0,
  ) {}

  now(): number {
    return (this.latest = Math.max(this.latest, this.source.now() + this.skipped));
  }

  /** Calls `ring` no earlier than `time`, and never at once. Returns the way to cancel that. */
  at(time: number, ring: () => void): () => void {
    const alarm: Alarm = { time, ring };
    this.alarms.add(alarm);
    this.arm(alarm);
    return () => {
      if (this.alarms.delete(alarm)) alarm.disarm!();
    };
  }

  /** Moves on to the earliest alarm, and returns how far that was. */
  skipAhead(): number {
    let earliest = Infinity;
    for (const { time } of this.alarms) earliest = Math.min(earliest, time);
    const gap = earliest - this.now();
    if (gap <= 0 || gap === Infinity) return 0;
    this.skipped += gap;
    this.latest = earliest;
    for (const alarm of this.alarms) this.arm(alarm);
    return gap;
  }

  private arm(alarm: Alarm): void {
    alarm.disarm?.();
    const ringIfDue = () => {
      // Node's timers can be a millisecond early, and the machine's clock can be set back.
      if (this.now() < alarm.time) return this.arm(alarm);
      this.alarms.delete(alarm);
      alarm.ring();
    };
    alarm.disarm = this.source.setTimeout(ringIfDue, Math.max(0, alarm.time - this.now()));
  }
}
