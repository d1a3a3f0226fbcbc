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
    this.delay = this.isFailing ? Math.min(this.delay * 2, this.longestDelay) : this.firstDelay;
    this.retryAt = performance.now() + this.delay;
    return this.delay;
  }

  reset(): void {
    this.delay = 0;
  }
}
