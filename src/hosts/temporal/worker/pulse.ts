import type { Context } from '@temporalio/activity';
import type { StepRecord } from '../wire/record.ts';

export const PULSE = 500;
/** A cancel arrives with the reply to a heartbeat. A long attempt hears of one a little later, and costs the server less. */
const QUICK_FOR = 10_000;
const SLOWEST = 2000;

/** Sends a step's record to the server while a try lasts. One that is over within half a second sends nothing. */
export class Pulse {
  private readonly timer = setInterval(() => this.tick(), PULSE);
  private readonly begunAt = Date.now();
  private sentAt = 0;
  private hasNews = false;

  constructor(
    private readonly context: Context,
    private readonly record: StepRecord,
  ) {}

  changed(): void {
    this.hasNews = true;
  }

  send(): void {
    this.sentAt = Date.now();
    this.hasNews = false;
    // A copy, since the SDK encodes it later.
    const { record } = this;
    this.context.heartbeat({ ...record, attempts: { ...record.attempts }, log: [...record.log] });
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    const now = Date.now();
    const longest = Math.min(SLOWEST, (this.context.info.heartbeatTimeoutMs ?? Infinity) / 8);
    if (this.hasNews || now - this.begunAt < QUICK_FOR || now - this.sentAt >= longest) this.send();
  }
}
