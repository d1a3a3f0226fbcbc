import type { SubscriptionConnection, NumberedMessage } from '../../core/calls.ts';
import type { Json } from '../../core/json.ts';
import type { CoreRun } from '../../core/run.ts';
import type { RunEvent } from '../../core/state.ts';

const REMEMBERED_CONNECTIONS = 20;

type Known = {
  id: string;
  /** The number of the last message that was taken from it. */
  taken: number;
  /** From then on another connection got the same messages. */
  replacedAt?: number;
};

/** A part of the subscription's state. */
export interface BacklogState {
  waiting?: NumberedMessage[];
  connections?: Known[];
  /** The id of the one that the last step used. */
  connection?: string;
}

const messagesIn = ({ data }: RunEvent) => (Array.isArray(data) ? (data as NumberedMessage[]) : []);

/**
 * The messages of a server that keeps none. They come as the outputs of steps, and as events when no step came for them
 * in time. One may come both ways, and is given once.
 */
export class Backlog {
  constructor(
    private readonly run: CoreRun,
    private readonly subscription: string,
    private readonly state: BacklogState,
    private readonly onGap: () => void,
  ) {}

  /** Calls `listener` when an event brings a new message, until the returned function is called. */
  watch(listener: () => void): () => void {
    return this.run.inbox.watch(this.subscription, (event) => {
      if (messagesIn(event).some((numbered) => this.isNew(numbered))) listener();
    });
  }

  /** Takes note of a step's output. Its message goes behind those that were handed over before it. */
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

  private known(id: string): Known {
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
