import type { Time } from '../../steps/time.ts';

interface Timer {
  at: number;
  callback: () => void;
}

/** A clock that stands still until it is moved. */
export class VirtualTime implements Time {
  private readonly timers = new Set<Timer>();

  constructor(private time: number) {}

  now(): number {
    return this.time;
  }

  setTimeout(callback: () => void, milliseconds: number): () => void {
    const timer = { at: this.time + Math.max(0, milliseconds), callback };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  /** When the next timer is due, or Infinity. */
  get nextAt(): number {
    return this.next?.at ?? Infinity;
  }

  /** Fires one timer at most, since what it causes may cancel another that is due at the same time. */
  moveTo(time: number): void {
    this.time = Math.max(this.time, time);
    const { next } = this;
    if (!next || next.at > this.time) return;
    this.timers.delete(next);
    next.callback();
  }

  private get next(): Timer | undefined {
    let next: Timer | undefined;
    for (const timer of this.timers) if (!next || timer.at < next.at) next = timer;
    return next;
  }
}
