import type { AttemptFailure } from '../../core/attempts.ts';
import type { LimiterStatus } from '../../core/limits.ts';
import type { Dependency } from '../../core/policy.ts';
import { cancellation, type Problem } from '../../core/problem.ts';
import { type Limiter, LocalLimiter, type Slot } from './limiter.ts';

/** What a slot or a permit is released with when the step was never called. */
export const NOT_STARTED: AttemptFailure = {
  how: 'stopped',
  error: cancellation('the attempt was stopped before it began'),
};

/** Each waiter brings its own clock, since a run's time may be virtual. */
export interface WaiterClock {
  now(): number;
  /** Calls back at that time, unless the returned function is called first. */
  at(time: number, callback: () => void): () => void;
}

/** A step that waits to make an attempt on a dependency. */
export interface Waiter {
  dependency: Dependency;
  failFast: boolean;
  /** When the step began to wait. The queue is ordered by this, so a step that leaves and rejoins keeps its place. */
  since: number;
  clock: WaiterClock;
  /** The waiter must call `release` when the attempt is over, with the failure if there was one. */
  admit(release: (failure?: AttemptFailure) => void): void;
  refuse(error: Problem): void;
  /** Called once, when it is clear that the waiter is held up by a limit, and not only by the limiter's answer. */
  onQueued?(): void;
}

/** `advanceQueue` is for a limiter whose slots can come free without the queue's knowing. */
export type LimiterFactory = (dependency: string, advanceQueue: () => void) => Limiter;

function unavailableError({ name }: Dependency, { unavailable, availableAt }: LimiterStatus, now: number): Problem {
  return {
    type: 'urn:unwind:error:unavailable',
    status: 503,
    title: 'Dependency Unavailable',
    detail: `${name} ${unavailable === 'breaker' ? 'is failing, and its breaker is open' : 'asked callers to wait'}`,
    ...(availableAt > now && { retryAfter: `${availableAt - now}ms` }),
  };
}

/**
 * The steps of this process that wait for one dependency's limiter. Only the first asks the limiter and sets a timer,
 * so a thousand waiters cost no more than one.
 */
export class WaitQueue {
  /** The longest waiting first. */
  private readonly waiters: Waiter[] = [];
  private readonly failingFast = new Set<Waiter>();
  private cancelTimer: (() => void) | undefined;
  private isAdvancing = false;
  /** The waiters whose `onQueued` has not been called. */
  private readonly untold = new Set<Waiter>();
  /** How many slots the limiter is fetching. */
  private expected = 0;
  private readonly limiter: Limiter;
  /** The limits that waiters last gave. They hold for a waiter that leaves them out. */
  private latest: Dependency;

  constructor(name: string, limiterFor: LimiterFactory) {
    this.limiter = limiterFor(name, () => this.reconsider());
    this.latest = { name };
  }

  /** The waiter may be admitted or refused before this returns. */
  join(waiter: Waiter): void {
    this.latest = this.limitsOf(waiter);
    this.waiters.splice(this.countJoinedBy(waiter.since), 0, waiter);
    if (waiter.failFast) this.failingFast.add(waiter);
    this.untold.add(waiter);
    this.advance();
    if (this.positionOf(waiter) >= this.expected) this.tell(waiter);
  }

  /** Does nothing if the waiter has been admitted or refused. */
  leave(waiter: Waiter): void {
    if (this.remove(waiter)) this.advance();
  }

  status(now: number): LimiterStatus {
    return this.limiter.status(this.latest, now);
  }

  /** How many waiters have waited since `time`, or longer. */
  countJoinedBy(time: number): number {
    return this.countWhile(({ since }) => since <= time);
  }

  /** -1 if the waiter is not in the queue. */
  positionOf(waiter: Waiter): number {
    const earlier = this.countWhile(({ since }) => since < waiter.since);
    return this.waiters.indexOf(waiter, earlier);
  }

  /** Whether the waiter only waits for the limiter's answer, which is expected to have a slot for it. */
  isAboutToAdmit(waiter: Waiter): boolean {
    return this.untold.has(waiter);
  }

  private countWhile(isAhead: (waiter: Waiter) => boolean): number {
    let [low, high] = [0, this.waiters.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (isAhead(this.waiters[middle]!)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private limitsOf({ dependency }: Waiter): Dependency {
    const { latest } = this;
    const { name, breaker = latest.breaker, concurrency = latest.concurrency, rate = latest.rate } = dependency;
    return { name, breaker, concurrency, rate };
  }

  private remove(waiter: Waiter): boolean {
    this.failingFast.delete(waiter);
    this.untold.delete(waiter);
    const position = this.positionOf(waiter);
    if (position >= 0) this.waiters.splice(position, 1);
    return position >= 0;
  }

  private tell(waiter: Waiter): void {
    if (this.untold.delete(waiter)) waiter.onQueued?.();
  }

  /** The limiter has news, and may expect fewer slots than it did. */
  private reconsider(): void {
    this.advance();
    if (this.untold.size === 0) return;
    const next = new Set(this.waiters.slice(0, this.expected));
    for (const waiter of this.untold) if (!next.has(waiter)) this.tell(waiter);
  }

  private advance(): void {
    // A waiter that is admitted or refused may join or leave from inside its callback.
    if (this.isAdvancing) return;
    this.isAdvancing = true;
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    let now = 0;
    for (let first = this.waiters[0]; first; first = this.waiters[0]) {
      now = first.clock.now();
      const slot = this.limiter.take(this.limitsOf(first), now);
      if (slot) this.admit(first, slot);
      else if (!this.refuseIfUnavailable(first)) break;
    }
    for (const waiter of this.failingFast) if (!this.refuseIfUnavailable(waiter)) break;
    this.expected = this.limiter.request?.(this.waiters.length) ?? 0;
    const [first] = this.waiters;
    const askAt = first && this.expected === 0 ? this.limiter.status(this.limitsOf(first), now).nextSlotAt : Infinity;
    if (askAt < Infinity) this.cancelTimer = first!.clock.at(askAt, () => this.advance());
    this.isAdvancing = false;
  }

  private admit(waiter: Waiter, slot: Slot): void {
    this.remove(waiter);
    waiter.admit((failure) => {
      slot.release(this.limitsOf(waiter), failure, waiter.clock.now());
      this.advance();
    });
  }

  private refuseIfUnavailable(waiter: Waiter): boolean {
    if (!waiter.failFast) return false;
    const now = waiter.clock.now();
    const status = this.status(now);
    if (!status.unavailable) return false;
    this.remove(waiter);
    waiter.refuse(unavailableError(waiter.dependency, status, now));
    return true;
  }
}

/** The wait queues of a process, by the names of their dependencies. */
export class WaitQueues {
  private readonly byName = new Map<string, WaitQueue>();

  constructor(private readonly limiterFor: LimiterFactory = () => new LocalLimiter()) {}

  of(dependency: string): WaitQueue {
    if (!this.byName.has(dependency)) this.byName.set(dependency, new WaitQueue(dependency, this.limiterFor));
    return this.byName.get(dependency)!;
  }
}
