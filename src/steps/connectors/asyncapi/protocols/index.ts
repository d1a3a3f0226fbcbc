import type { Json, JsonObject } from '../../../../core/json.ts';
import type { ConnectorContext } from '../../../context.ts';
import type { Inbox } from '../inbox.ts';
import type { ProtocolName, Route } from '../route.ts';

export interface Outbound {
  payload?: Json;
  headers: JsonObject;
}

export interface Inbound {
  body: Buffer;
  headers?: JsonObject;
  contentType?: string;
  correlationId?: string;
  /** The publisher's id for it, by which a second delivery is known. */
  id?: string;
  isRedelivered?: boolean;
  /** The first of a stream that could not be taken up where the last one ended. */
  isAfterGap?: boolean;
  acknowledge?: () => void;
}

export interface Subscription {
  /** The same after a restart, for a broker that can keep messages in the meantime. */
  id: string;
  /** Of the last message that the run recorded. */
  lastId: string | null;
  /** The subscription has had, or tried to make, a connection before. */
  isReopened: boolean;
  inbox: Inbox;
  /** Drops the connection. */
  signal: AbortSignal;
}

export interface Subscriber {
  /** Takes leave in good order. */
  close(): Promise<unknown>;
  /** The server keeps nothing, so a message that has come exists only here, and one that finds no connection is lost. */
  isLossy?: boolean;
  /** The server gives each message to only one subscriber. */
  isShared?: boolean;
}

export interface Protocol {
  /** Imports the optional package that speaks the protocol. */
  loadClient?: () => Promise<unknown>;
  /** Gives the step's output. */
  publish(route: Route, message: Outbound, step: ConnectorContext): Promise<Json>;
  subscribe(route: Route, subscription: Subscription, step: ConnectorContext): Promise<Subscriber>;
  /** Removes what the broker keeps for a subscription. */
  forget?(route: Route, id: string, step: ConnectorContext): Promise<void>;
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
