import { randomUUID } from 'node:crypto';
import type { SubscriptionConnection, NumberedMessage } from '../../../core/calls.ts';
import { MESSAGES_EVENT } from '../../../core/inbox.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { mapStrings } from '../../../core/json.ts';
import { PAYLOAD_LIMIT, toPayload } from '../../../core/payload.ts';
import type { ConnectorContext, RunLink } from '../../context.ts';
import type { Arrival, Inbox } from './inbox.ts';
import { toMessage } from './message.ts';
import type { Route } from './route.ts';

const INTERVAL = 1000;
const BYTES_IN_AN_EVENT = PAYLOAD_LIMIT / 2;
/** A run that has this much to work through is sent no more until it asks, or the connection ends. */
const MOST_BYTES_AHEAD = PAYLOAD_LIMIT;

interface Source {
  subscription: string;
  connection: SubscriptionConnection;
  inbox: Inbox;
  route: Route;
  step: ConnectorContext;
  link: RunLink | undefined;
}

/**
 * Sends a run the messages that no step has come for, when the server has no copy of them. The run may be busy,
 * suspended or in another process, and has them on disk all the same.
 */
export class Handover {
  readonly connection: SubscriptionConnection;
  private timer: NodeJS.Timeout | undefined;
  private sending: Promise<void> = Promise.resolve();
  private bytesAhead = 0;

  constructor(private readonly source: Source) {
    this.connection = source.connection;
  }

  /** For the time between two steps that receive. */
  start(): void {
    this.timer ??= setInterval(() => void this.send(MOST_BYTES_AHEAD), INTERVAL).unref();
  }

  /** Resolves once the run has what was on its way, so that the messages which follow do not overtake it. */
  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.timer = undefined;
    await this.sending;
    this.bytesAhead = 0;
  }

  /** If this fails the messages stay, and if the connection then ends the run reports a gap. */
  send(mostBytesAhead = Infinity): Promise<void> {
    return (this.sending = this.sending.then(() => this.sendAll(mostBytesAhead)).catch(() => {}));
  }

  private async sendAll(mostBytesAhead: number): Promise<void> {
    const { subscription, inbox, step, link } = this.source;
    while (link && this.bytesAhead < mostBytesAhead) {
      const { batch, bytes } = this.nextBatch();
      if (batch.length === 0) return;
      const attributes = { id: randomUUID(), source: '/unwind/asyncapi', type: MESSAGES_EVENT, subject: subscription };
      await link.send(step.runId, { ...attributes, data: batch });
      this.bytesAhead += bytes;
      inbox.removeThrough(batch.at(-1)!.number);
    }
  }

  private nextBatch(): { batch: NumberedMessage[]; bytes: number } {
    const batch = [];
    let bytes = 0;
    for (const arrival of this.source.inbox.messages) {
      const numbered = this.recordable(arrival);
      if (!numbered) break;
      const size = Buffer.byteLength(stringifyJson(numbered));
      if (batch.length > 0 && bytes + size > BYTES_IN_AN_EVENT) break;
      batch.push(numbered);
      bytes += size;
    }
    return { batch, bytes };
  }

  /** One that is over the limits is left for a step, which fails with the reason. */
  private recordable(arrival: Arrival): NumberedMessage | undefined {
    const { route, step } = this.source;
    try {
      const message = mapStrings(toPayload(toMessage(arrival, route, step), 'a message'), step.mask);
      return { message, connection: this.connection.id, number: arrival.number, at: arrival.at };
    } catch {
      return undefined;
    }
  }
}
