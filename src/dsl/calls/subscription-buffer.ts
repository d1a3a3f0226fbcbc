import type { NumberedMessage, SubscriptionConnection } from '../../core/calls.ts';
import type { Json } from '../../core/json.ts';
import type { CoreRun } from '../../core/run.ts';
import type { RunEvent } from '../../core/state.ts';

const REMEMBERED_CONNECTIONS = 20;

type ConnectionState = {
  id: string;
  /** The number of the last message that the run took from this connection. */
  taken: number;
  /** When another connection began to receive the same messages. */
  replacedAt?: number;
};

/** A part of the subscription's state. */
export interface SubscriptionBufferState {
  waiting?: NumberedMessage[];
  connections?: ConnectionState[];
  /** The id of the connection that the last step used. */
  connection?: string;
}

const messagesIn = ({ data }: RunEvent) => (Array.isArray(data) ? (data as NumberedMessage[]) : []);

/**
 * Buffers messages from a broker that does not store them. They arrive as step outputs, or as events if no step fetched
 * them in time. A message that arrives both ways is returned once.
 */
export class SubscriptionBuffer {
  constructor(
    private readonly run: CoreRun,
    private readonly subscription: string,
    private readonly state: SubscriptionBufferState,
    private readonly onGap: () => void,
  ) {}

  /** Calls `listener` when an event brings a new message, until the returned function is called. */
  watch(listener: () => void): () => void {
    return this.run.inbox.watch(this.subscription, (event) => {
      if (messagesIn(event).some((numbered) => this.isNew(numbered))) listener();
    });
  }

  /** Adds a step's output. Its message is queued behind those that have already arrived as events. */
  add(connection: SubscriptionConnection, given?: { message: Json; number: number }): void {
    if (connection.id !== this.state.connection) this.changeTo(connection);
    if (!given) return;
    this.load(Infinity);
    (this.state.waiting ??= []).push({ ...given, connection: connection.id, at: connection.since });
  }

  next(): { message: Json } | undefined {
    while (this.state.waiting?.length || this.load(1)) {
      const numbered = this.state.waiting!.shift();
      if (!numbered || !this.isNew(numbered)) continue;
      this.known(numbered.connection).taken = numbered.number;
      return { message: numbered.message };
    }
    return undefined;
  }

  discard(): void {
    this.run.inbox.takeQueued(this.subscription);
  }

  private load(most: number): boolean {
    const queued = this.run.inbox.takeQueued(this.subscription, most);
    if (queued.length === 0) return false;
    this.state.waiting = [...(this.state.waiting ?? []), ...queued.flatMap(([, event]) => messagesIn(event))];
    return true;
  }

  private isNew({ connection, number, at }: NumberedMessage): boolean {
    const { taken = 0, replacedAt = Infinity } = this.state.connections?.find(({ id }) => id === connection) ?? {};
    return number > taken && at < replacedAt;
  }

  private known(id: string): ConnectionState {
    const connections = (this.state.connections ??= []);
    const known = connections.find((one) => one.id === id) ?? { id, taken: 0 };
    if (!connections.includes(known) && connections.push(known) > REMEMBERED_CONNECTIONS) connections.shift();
    return known;
  }

  private changeTo({ id, since, isReopened, isShared }: SubscriptionConnection): void {
    const before = this.state.connection;
    this.state.connection = id;
    delete this.known(id).replacedAt;
    if (before !== undefined && !isShared) this.known(before).replacedAt = since;
    if (before !== undefined || isReopened) this.onGap();
  }
}
