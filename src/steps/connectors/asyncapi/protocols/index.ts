import type { Json, JsonObject } from '../../../../core/json.ts';
import type { ConnectorContext } from '../../../context.ts';
import type { MessageBuffer } from '../buffer.ts';
import type { ProtocolName, ChannelRoute } from '../route.ts';

export interface Outbound {
  payload?: Json;
  headers: JsonObject;
}

export interface Inbound {
  body: Buffer;
  headers?: JsonObject;
  contentType?: string;
  correlationId?: string;
  /** The publisher's message id, which identifies a redelivery. */
  id?: string;
  isRedelivered?: boolean;
  /** Set on the first message of a stream that could not resume where the previous stream ended. */
  isAfterGap?: boolean;
  acknowledge?: () => void;
}

export interface SubscribeOptions {
  /** Stable across restarts, so that a broker can keep the subscription's messages in the meantime. */
  id: string;
  /** The id of the last message that the run recorded. */
  lastId: string | null;
  /** The subscription has had, or tried to make, a connection before. */
  isReopened: boolean;
  buffer: MessageBuffer;
  /** Drops the connection. */
  signal: AbortSignal;
}

export interface Subscriber {
  /** Closes the connection gracefully. */
  close(): Promise<unknown>;
  /**
   * The server stores no messages, so a received message exists only in this process, and one sent while disconnected
   * is lost.
   */
  isLossy?: boolean;
  /** The server gives each message to only one subscriber. */
  isShared?: boolean;
}

export interface Protocol {
  /** Imports the optional package that speaks the protocol. */
  loadClient?: () => Promise<unknown>;
  /** Gives the step's output. */
  publish(route: ChannelRoute, message: Outbound, step: ConnectorContext): Promise<Json>;
  subscribe(route: ChannelRoute, subscription: SubscribeOptions, step: ConnectorContext): Promise<Subscriber>;
  /** Removes what the broker keeps for a subscription. */
  forget?(route: ChannelRoute, id: string, step: ConnectorContext): Promise<void>;
}

const LOADERS: Record<ProtocolName, () => Promise<{ protocol: Protocol }>> = {
  mqtt: () => import('./mqtt.ts'),
  mqtt5: () => import('./mqtt.ts'),
  nats: () => import('./nats.ts'),
  amqp: () => import('./amqp.ts'),
  http: () => import('./http.ts'),
  ws: () => import('./ws.ts'),
};

/** Fails if the protocol's package is missing, so that a subscription does not take that for a lost connection. */
export async function loadProtocol(name: ProtocolName): Promise<Protocol> {
  const { protocol } = await LOADERS[name]();
  await protocol.loadClient?.();
  return protocol;
}
