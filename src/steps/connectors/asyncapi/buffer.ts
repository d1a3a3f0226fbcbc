import { EventEmitter, once } from 'node:events';
import { MessagesDropped } from './failures.ts';
import type { Inbound } from './protocols/index.ts';

/** The buffer's size in bytes. It matters only for protocols without flow control. */
const LIMIT = 32_000_000;
const OVERHEAD = 500;

/** `number` counts the messages of the connection, from 1. */
export type BufferedMessage = Inbound & { number: number; at: number };

/** The messages that have arrived and that the run has not yet recorded, oldest first. */
export class MessageBuffer {
  /** The reason why no more messages will arrive. */
  error: unknown;
  readonly messages: BufferedMessage[] = [];
  private count = 0;
  private size = 0;
  private isAwaited = false;
  private readonly changes = new EventEmitter();

  get isDead(): boolean {
    return this.error !== undefined && this.messages.length === 0;
  }

  readonly put = (message: Inbound): void => {
    if (this.error !== undefined) return;
    if (this.size > LIMIT)
      return this.fail(
        new MessagesDropped(`messages came faster than they were handled, and those beyond ${LIMIT} bytes were lost`),
      );
    this.size += message.body.length + OVERHEAD;
    this.messages.push({ ...message, number: ++this.count, at: Date.now() });
    this.isAwaited = false;
    this.changes.emit('message');
  };

  readonly fail = (error: unknown): void => {
    this.error ??= error;
    this.changes.emit('message');
  };

  /** The oldest message, which stays until it is removed, or nothing if `signal` aborts first. */
  async first(signal: AbortSignal): Promise<BufferedMessage | undefined> {
    if (this.messages.length === 0 && this.error === undefined) {
      this.isAwaited = true;
      this.changes.emit('awaited');
      await once(this.changes, 'message', { signal }).catch(() => {});
    }
    if (this.isDead) throw this.error;
    return this.messages[0];
  }

  /** Tells the broker that the messages up to this number need not be kept. */
  removeThrough(number: number): void {
    const count = number + 1 - (this.messages[0]?.number ?? Infinity);
    for (const message of this.messages.splice(0, Math.max(0, count))) {
      this.size -= message.body.length + OVERHEAD;
      if (this.error === undefined) message.acknowledge?.();
    }
  }

  /** Resolves when a step is waiting for a message. Polling protocols use this as flow control. */
  async awaited(signal: AbortSignal): Promise<void> {
    if (!this.isAwaited) await once(this.changes, 'awaited', { signal });
  }
}
