import { randomUUID } from 'node:crypto';
import type { SubscriptionConnection, NumberedMessage } from '../../../core/calls.ts';
import { MESSAGES_EVENT } from '../../../core/inbox.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { mapStrings } from '../../../core/json.ts';
import { PAYLOAD_LIMIT, toPayload } from '../../../core/payload.ts';
import type { ConnectorContext, RunLink } from '../../context.ts';
import type { BufferedMessage, MessageBuffer } from './buffer.ts';
import { toMessage } from './message.ts';
import type { ChannelRoute } from './route.ts';

const INTERVAL = 1000;
const BYTES_IN_AN_EVENT = PAYLOAD_LIMIT / 2;
/** Once this many bytes are forwarded, forwarding pauses until the run receives again or the connection ends. */
const MOST_BYTES_AHEAD = PAYLOAD_LIMIT;

interface ForwarderOptions {
  subscription: string;
  connection: SubscriptionConnection;
  buffer: MessageBuffer;
  route: ChannelRoute;
  step: ConnectorContext;
  link: RunLink | undefined;
}

/**
 * Forwards buffered messages to the run as events, for protocols whose server keeps no copy. The messages are then
 * stored even if the run is busy, suspended or in another process.
 */
export class Forwarder {
  readonly connection: SubscriptionConnection;
  private timer: NodeJS.Timeout | undefined;
  private sending: Promise<void> = Promise.resolve();
  private bytesAhead = 0;

  constructor(private readonly options: ForwarderOptions) {
    this.connection = options.connection;
  }

  /** Forwards periodically, between two receiving steps. */
  start(): void {
    this.timer ??= setInterval(() => void this.send(MOST_BYTES_AHEAD), INTERVAL).unref();
  }

  /** Resolves once the messages in flight have reached the run, so that later messages cannot overtake them. */
  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.timer = undefined;
    await this.sending;
    this.bytesAhead = 0;
  }

  /** If sending fails, the messages stay buffered. If the connection then ends, the run reports a gap. */
  send(mostBytesAhead = Infinity): Promise<void> {
    return (this.sending = this.sending.then(() => this.sendAll(mostBytesAhead)).catch(() => {}));
  }

  private async sendAll(mostBytesAhead: number): Promise<void> {
    const { subscription, buffer, step, link } = this.options;
    while (link && this.bytesAhead < mostBytesAhead) {
      const { batch, bytes } = this.nextBatch();
      if (batch.length === 0) return;
      const attributes = { id: randomUUID(), source: '/unwind/asyncapi', type: MESSAGES_EVENT, subject: subscription };
      await link.send(step.runId, { ...attributes, data: batch });
      this.bytesAhead += bytes;
      buffer.removeThrough(batch.at(-1)!.number);
    }
  }

  private nextBatch(): { batch: NumberedMessage[]; bytes: number } {
    const batch = [];
    let bytes = 0;
    for (const arrival of this.options.buffer.messages) {
      const numbered = this.recordable(arrival);
      if (!numbered) break;
      const size = Buffer.byteLength(stringifyJson(numbered));
      if (batch.length > 0 && bytes + size > BYTES_IN_AN_EVENT) break;
      batch.push(numbered);
      bytes += size;
    }
    return { batch, bytes };
  }

  /**
   * Undefined for a message over the payload limits. That message is left for a receiving step, which fails with the
   * reason.
   */
  private recordable(arrival: BufferedMessage): NumberedMessage | undefined {
    const { route, step } = this.options;
    try {
      const message = mapStrings(toPayload(toMessage(arrival, route, step), 'a message'), step.mask);
      return { message, connection: this.connection.id, number: arrival.number, at: arrival.at };
    } catch {
      return undefined;
    }
  }
}
