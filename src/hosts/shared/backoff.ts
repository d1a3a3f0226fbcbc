// Temporal's sandbox loads this too, so it imports nothing.

/** An event that the sink refused is offered again after this long. */
export const AFTER_REFUSAL = 3_600_000;

/** The delay that follows `delay`, for code that stores its delay and so cannot keep a `Backoff`. */
export const nextDelay = (delay: number, longestDelay: number): number => Math.min(delay * 2, longestDelay);

/** Exponential back-off for a host's own work, such as a commit. Retries of steps follow their policy instead. */
export class Backoff {
  private delay = 0;
  private retryAt = 0;

  constructor(
    private readonly firstDelay: number,
    private readonly longestDelay: number,
  ) {}

  /** Whether the work has failed since the last `reset`. */
  get isFailing(): boolean {
    return this.delay > 0;
  }

  /** Whether the latest delay is still running, by the monotonic clock. For callers that poll instead of sleeping. */
  get isWaiting(): boolean {
    return this.isFailing && performance.now() < this.retryAt;
  }

  /** Counts a failure, and returns the milliseconds to wait before trying again. */
  fail(): number {
    this.delay = this.isFailing ? nextDelay(this.delay, this.longestDelay) : this.firstDelay;
    this.retryAt = performance.now() + this.delay;
    return this.delay;
  }

  reset(): void {
    this.delay = 0;
  }
}
