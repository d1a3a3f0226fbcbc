import type { Context } from '@temporalio/activity';
import { type Room, within } from '../wire/overflow.ts';
import { fitRecord, type StepRecord } from '../wire/record.ts';

/** The least time between two heartbeats. */
export const HEARTBEAT_INTERVAL = 500;
/** The share of the heartbeat timeout between two heartbeats. One may be late or lost, and the next still be in time. */
const SHARE_OF_TIMEOUT = 0.4;
/** A cancel arrives with the reply to a heartbeat, so it must not wait on a long timeout. */
const LONGEST_INTERVAL = 30_000;

const waitsFor = ({ queued, missing }: StepRecord) => `${queued} ${missing?.step}`;

/**
 * Sends a step's record to the server while its activity executes. Temporal Cloud bills each heartbeat, so an unchanged
 * record is sent only often enough to keep the activity alive. Changes go out sooner, at intervals that double.
 */
export class Heartbeater {
  private readonly timer = setInterval(() => this.tick(), HEARTBEAT_INTERVAL);
  private readonly longest: number;
  private soonest = HEARTBEAT_INTERVAL;
  private sentAt = performance.now();
  private hasChanged = false;
  private expectsCancel = false;
  private sentWait: string;

  constructor(
    private readonly context: Context,
    private readonly record: StepRecord,
    private readonly room: Room,
  ) {
    const { heartbeatTimeoutMs = Infinity } = context.info;
    this.longest = Math.min(heartbeatTimeoutMs * SHARE_OF_TIMEOUT, LONGEST_INTERVAL);
    this.sentWait = waitsFor(record);
  }

  changed(): void {
    this.hasChanged = true;
  }

  /** The workflow is about to cancel the activity, and only a heartbeat can fetch that. */
  expectCancel(): void {
    this.expectsCancel = true;
    this.soonest = HEARTBEAT_INTERVAL;
  }

  send(): void {
    const { record, room } = this;
    this.sentAt = performance.now();
    this.hasChanged = false;
    this.sentWait = waitsFor(record);
    this.context.heartbeat(within(room, fitRecord(record, room.bytes)));
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    // Ticks come a little early or late, so each stands for the half of an interval on either side of it.
    const silence = performance.now() - this.sentAt + HEARTBEAT_INTERVAL / 2;
    const isCancelDue = this.expectsCancel && !this.context.cancellationSignal.aborted;
    const isWanted = this.hasChanged || isCancelDue || this.sentWait !== waitsFor(this.record);
    if (isWanted && silence >= this.soonest) this.soonest *= 2;
    else if (silence < this.longest) return;
    this.send();
  }
}
