import type { AttemptFailure } from '../../core/attempts.ts';
import { toMilliseconds } from '../../core/duration.ts';
import type { Dependency } from '../../core/policy.ts';
import { breakerChecked } from '../../steps/reports.ts';

/** One attempt's place within a dependency's limits. */
export interface Slot {
  /** Gives the slot back with the attempt's failure, if it had one. The breaker and Retry-After learn from that. */
  release(dependency: Dependency, failure: AttemptFailure | undefined, now: number): void | Promise<void>;
}

/** A dependency's state, as this process last saw it. */
export interface LimiterStatus {
  /** When to ask for a slot. Infinity if only the release of a slot by this process can free one. */
  nextSlotAt: number;
  /** When the breaker's cooldown and the latest Retry-After are both over. */
  availableAt: number;
  /** Set while callers that fail fast must be refused. */
  unavailable?: 'breaker' | 'retry-after';
}

/**
 * Enforces the breaker, `concurrency`, `rate` and Retry-After of one dependency. A limiter that processes share answers
 * with promises. These must not reject: a limiter that cannot reach its state gives no slot, and a later `nextSlotAt`.
 */
export interface Limiter {
  /**
   * Undefined if no attempt may start now. `status` then says why, and when to ask again. A queue has one call in flight
   * at most, and also calls whenever a step joins or leaves it, or releases a slot.
   */
  take(dependency: Dependency, now: number): Slot | undefined | Promise<Slot | undefined>;
  status(dependency: Dependency, now: number): LimiterStatus;
}

/** A limiter whose state is in this process's memory. */
export class LocalLimiter implements Limiter {
  private inFlight = 0;
  /** When the latest attempts started, as many as the rate needs. */
  private starts: number[] = [];
  private failuresInARow = 0;
  /** Set while the breaker is open: when it next lets one attempt through, as a probe. */
  private probeAt: number | undefined;
  private isProbing = false;
  private pausedUntil = 0;

  take(dependency: Dependency, now: number): Slot | undefined {
    if (this.status(dependency, now).nextSlotAt > now) return undefined;
    const { rate } = dependency;
    const isProbe = (this.isProbing = this.probeAt !== undefined);
    this.inFlight++;
    if (rate && this.starts.push(now) > 2 * rate.count) this.starts = this.starts.slice(-rate.count);
    return { release: (...outcome) => this.release(isProbe, ...outcome) };
  }

  status({ concurrency = Infinity, rate }: Dependency, now: number): LimiterStatus {
    const availableAt = Math.max(this.pausedUntil, this.probeAt ?? 0);
    const oldestStart = rate && this.starts.at(-rate.count);
    const withinRateAt = rate && oldestStart !== undefined ? oldestStart + rate.per : 0;
    const isFull = this.isProbing || this.inFlight >= concurrency;
    const reason = this.probeAt === undefined ? 'retry-after' : 'breaker';
    return {
      nextSlotAt: isFull ? Infinity : Math.max(availableAt, withinRateAt),
      availableAt,
      unavailable: availableAt > now || this.isProbing ? reason : undefined,
    };
  }

  private release(isProbe: boolean, dependency: Dependency, failure: AttemptFailure | undefined, now: number): void {
    this.inFlight--;
    if (isProbe) this.isProbing = false;
    if (failure && (failure.how !== 'failed' || failure.error.benign)) return;
    const { retryAfter, retryable } = failure?.error ?? {};
    if (retryAfter !== undefined) this.pausedUntil = Math.max(this.pausedUntil, now + toMilliseconds(retryAfter));
    // An attempt that started before the breaker opened does not show whether the dependency has recovered.
    if (this.probeAt !== undefined && !isProbe) return;
    // A refusal, such as a declined card, is the answer of a service that works.
    this.failuresInARow = !failure || retryable === false ? 0 : this.failuresInARow + 1;
    const { name, breaker } = dependency;
    this.probeAt = breaker && this.failuresInARow >= breaker.failures ? now + breaker.cooldown : undefined;
    if (breaker && breakerChecked.hasSubscribers) breakerChecked.publish({ dependency: name, probeAt: this.probeAt });
  }
}
