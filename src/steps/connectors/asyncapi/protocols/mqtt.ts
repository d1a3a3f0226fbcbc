import type { IClientOptions, IPublishPacket } from 'mqtt';
import { z } from 'zod';
import { optionalPeer } from '../../../optional-peer.ts';
import type { Credentials } from '../../authentication/credentials.ts';
import { misconfigured } from '../../http/input.ts';
import { BrokerRefusal } from '../failures.ts';
import type { MessageBuffer } from '../buffer.ts';
import { bodyOf, headersOf } from '../message.ts';
import type { ChannelRoute } from '../route.ts';
import { bindingOf, loginOf, onConnection, requireAddress, connectWithCredentials } from './broker.ts';
import type { Inbound, Protocol } from './index.ts';

const loadClient = optionalPeer({
  neededBy: 'MQTT',
  install: 'mqtt@5',
  toError: misconfigured,
  load: (explain) => import('mqtt').catch(explain),
});

/**
 * In seconds. The client reads nothing while a message is unacknowledged, so this is longer than a subscription's idle
 * limit.
 */
const KEEP_ALIVE = 600;
const SESSION_EXPIRY = 24 * 60 * 60;
const LONGEST_TEXT = 65_535;

const bindingSchema = z.object({ qos: z.literal([0, 1, 2]).default(1), retain: z.boolean().default(false) });

/** The return codes of 3.1.1 and the reason codes of 5, as HTTP statuses. Other codes say that it may work later. */
const STATUSES = new Map([
  [400, [1, 2, 0x84, 0x85, 0x8f, 0x90, 0x99, 0x9a, 0x9b, 0xa2]],
  [401, [4, 5, 0x86]],
  [403, [0x87, 0x8a]],
]);

function classified(error: unknown, isConnecting = false): unknown {
  const { code, packet } = error as { code?: unknown; packet?: { granted?: number[] } };
  // A broker of 3.1.1 has one code for any subscription that it refuses.
  const reason = packet?.granted?.[0] === 0x80 ? 0x87 : (packet?.granted?.[0] ?? code);
  if (typeof reason !== 'number') return error;
  const status = [...STATUSES].find(([, codes]) => codes.includes(reason))?.[0] ?? 503;
  return new BrokerRefusal(isConnecting && reason === 0x87 ? 401 : status, error);
}

/** The client cannot write a longer text, and a broker may hang up at a control character. */
function checkText(what: string, text: string): string {
  if (Buffer.byteLength(text) <= LONGEST_TEXT && !/\p{Cc}/u.test(text)) return text;
  throw misconfigured(`an MQTT ${what} cannot hold a control character, or more than ${LONGEST_TEXT} bytes`);
}

/** Every broker must take an id of 23 letters and digits. */
const clientIdOf = (id: string) => `unwind${id.replaceAll('-', '').slice(-17)}`;

function toInbound({ payload, dup, properties = {} }: IPublishPacket, acknowledge: () => void): Inbound {
  const { userProperties: headers = {}, contentType, correlationData } = properties;
  const id = headers['idempotency-key']?.toString();
  return {
    body: Buffer.from(payload),
    headers,
    contentType,
    correlationId: correlationData?.toString(),
    id,
    isRedelivered: dup,
    acknowledge,
  };
}

async function connect(
  route: ChannelRoute,
  credentials: Credentials | undefined,
  signal: AbortSignal,
  options: IClientOptions = {},
  buffer?: MessageBuffer,
) {
  const { default: mqtt } = await loadClient();
  signal.throwIfAborted();
  const protocolVersion = route.protocol === 'mqtt5' ? 5 : 4;
  const client = mqtt.connect(route.url.href, {
    protocolVersion,
    reconnectPeriod: 0,
    keepalive: KEEP_ALIVE,
    ...loginOf(credentials),
    ...options,
  });
  signal.addEventListener('abort', () => client.end(true).stream.destroy());
  // The client acknowledges a message, and reads the next, only once this has called back.
  if (buffer) client.handleMessage = (packet, done) => buffer.put(toInbound(packet, () => done()));
  const lost = new Promise<never>((_, reject) =>
    client.on('error', reject).on('close', () => reject(new Error('the connection was closed'))),
  );
  await Promise.race([lost, new Promise((resolve) => client.once('connect', resolve))]).catch((error: unknown) => {
    throw classified(error, true);
  });
  return { client, lost, close: () => client.endAsync() };
}

export const protocol: Protocol = {
  loadClient,

  async publish(route, message, step) {
    const topic = checkText('topic', requireAddress(route));
    if (/[+#]/.test(topic)) throw misconfigured('a message cannot be published to a topic with a wildcard');
    if (route.protocol !== 'mqtt5' && Object.keys(message.headers).length > 0)
      throw misconfigured("MQTT 3.1.1 has no headers: set the server's protocolVersion to 5");
    const userProperties = { 'idempotency-key': step.idempotencyKey, ...headersOf(message) };
    for (const text of Object.entries(userProperties).flat()) checkText('header', text);
    const options = {
      ...bindingOf(bindingSchema, route, 'operation'),
      properties: { contentType: route.contentType, userProperties },
    };
    const body = await bodyOf(message, route, step);
    return onConnection(
      route,
      step,
      (credentials, signal) => connect(route, credentials, signal),
      async ({ client, lost }, onSent) => {
        onSent();
        await Promise.race([lost, client.publishAsync(topic, body, options)]).catch((error: unknown) => {
          throw classified(error);
        });
      },
    );
  },

  async subscribe(route, { id, buffer, signal }, step) {
    const topic = checkText('topic', requireAddress(route));
    // QoS 2 would have the client confirm a message before the run has recorded it.
    const qos = bindingOf(bindingSchema, route, 'operation').qos === 0 ? 0 : 1;
    const options = { clientId: clientIdOf(id), clean: false, properties: { sessionExpiryInterval: SESSION_EXPIRY } };
    const connection = await connectWithCredentials(route, step, (credentials) =>
      connect(route, credentials, signal, options, buffer),
    );
    connection.lost.catch(buffer.fail);
    // Not awaited: the SUBACK arrives after the messages that the broker has stored.
    connection.client.subscribeAsync(topic, { qos, rh: 1 }).catch((error: unknown) => buffer.fail(classified(error)));
    // Ends the socket directly, since a client with an unacknowledged message would never read the broker's close.
    const close = () => new Promise((resolve) => setImmediate(() => connection.client.stream.end(resolve)));
    return { close, isLossy: qos === 0 };
  },

  async forget(route, id, step) {
    const clean = { clientId: clientIdOf(id), clean: true };
    await onConnection(
      route,
      step,
      (credentials, signal) => connect(route, credentials, signal, clean),
      () => Promise.resolve(),
    );
  },
};
