// AMQP 0-9-1, as RabbitMQ speaks it.
import type { ConsumeMessage } from 'amqplib';
import { z } from 'zod';
import { messageOf } from '../../../../core/failure.ts';
import type { JsonObject } from '../../../../core/json.ts';
import { traceHeaders } from '../../../tracing.ts';
import { optionalPeer } from '../../../optional-peer.ts';
import type { Credentials } from '../../authentication/credentials.ts';
import { misconfigured } from '../../http/input.ts';
import { BrokerRefusal } from '../failures.ts';
import { bodyOf, valueAt } from '../message.ts';
import type { ChannelRoute } from '../route.ts';
import { fromFieldTable, toFieldTable } from './amqp-headers.ts';
import { bindingOf, loginOf, onConnection, requireAddress, connectWithCredentials } from './broker.ts';
import type { Inbound, Protocol } from './index.ts';

const loadClient = optionalPeer({
  neededBy: 'AMQP',
  install: 'amqplib@2',
  toError: misconfigured,
  load: (explain) => import('amqplib').catch(explain),
});

/** In milliseconds: how long a subscription's own queue outlives its consumer. */
const QUEUE_EXPIRY = 24 * 60 * 60 * 1000;

const place = z.object({ name: z.string().optional(), vhost: z.string().optional() }).default({});
const channelSchema = z.object({ is: z.enum(['queue', 'routingKey']).optional(), exchange: place, queue: place });
const operationSchema = z.object({
  expiration: z.int().min(0).optional(),
  priority: z.int().min(0).max(255).optional(),
  deliveryMode: z.literal([1, 2]).default(2),
  mandatory: z.boolean().optional(),
  cc: z.array(z.string()).optional(),
  bcc: z.array(z.string()).optional(),
});

/** A named exchange and a routing key, or else the default exchange and the name of a queue. */
function targetOf(route: ChannelRoute) {
  const { is, exchange, queue } = bindingOf(channelSchema, route, 'channel');
  const target =
    is !== 'queue' && exchange.name
      ? { exchange: exchange.name, key: route.address, vhost: exchange.vhost }
      : { exchange: '', key: queue.name ?? requireAddress(route), vhost: queue.vhost };
  if (Buffer.byteLength(target.key) > 255)
    throw misconfigured('a routing key or a queue has a name of at most 255 bytes');
  return target;
}

const ownQueue = (id: string) => `unwind-${id}`;

/** AMQP's reply codes for a closed channel mostly match HTTP statuses. */
function classified(error: unknown): unknown {
  const { code } = error as { code?: unknown };
  if (/^Handshake terminated by server: 403/.test(messageOf(error))) return new BrokerRefusal(401, error);
  if (code === 403 || code === 404) return new BrokerRefusal(code, error);
  return code === 406 ? new BrokerRefusal(400, error) : error;
}

const rethrow = (error: unknown): never => {
  throw classified(error);
};

async function connect(route: ChannelRoute, credentials: Credentials | undefined, signal: AbortSignal) {
  const { protocol: scheme, hostname, port, pathname } = route.url;
  const { vhost } = targetOf(route);
  const server = {
    protocol: scheme.slice(0, -1),
    hostname: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port),
    vhost: vhost === undefined ? pathname.slice(1) : encodeURIComponent(vhost),
  };
  // These are handed to the socket as they are.
  const socketOptions = { signal, noDelay: true };
  const amqp = await loadClient();
  const client = await amqp.connect({ ...server, ...loginOf(credentials) }, socketOptions).catch(rethrow);
  let fail!: (error: unknown) => void;
  const lost = new Promise<never>((_, reject) => (fail = reject)).catch(rethrow);
  lost.catch(() => {});
  client.on('error', fail).on('close', (error?: Error) => fail(error ?? new Error('the connection was closed')));
  const channel = (await client.createConfirmChannel()).on('error', fail);
  // The channel first, which sends the acknowledgements that are still in its buffer.
  return { channel, lost, close: () => channel.close().finally(() => client.close()) };
}

function toInbound({ content, fields, properties }: ConsumeMessage, acknowledge: () => void): Inbound {
  const { contentType, correlationId, messageId } = properties as Partial<Record<keyof typeof properties, string>>;
  const headers = fromFieldTable(properties.headers ?? {}) as JsonObject;
  return {
    body: content,
    headers,
    contentType,
    correlationId,
    id: messageId,
    isRedelivered: fields.redelivered,
    acknowledge,
  };
}

export const protocol: Protocol = {
  loadClient,

  async publish(route, message, step) {
    const { exchange, key } = targetOf(route);
    const { cc, bcc, mandatory = exchange === '', ...binding } = bindingOf(operationSchema, route, 'operation');
    if (['CC', 'BCC'].some((name) => Object.hasOwn(message.headers, name)))
      throw misconfigured(
        "the headers CC and BCC would send the message to other queues: use the operation's bindings",
      );
    const correlationId = valueAt(route.correlation, message);
    const options = {
      ...binding,
      CC: cc,
      BCC: bcc,
      mandatory,
      headers: { ...traceHeaders(), ...toFieldTable(message.headers) },
      contentType: route.contentType,
      messageId: step.idempotencyKey,
      correlationId: typeof correlationId === 'string' ? correlationId : undefined,
    };
    const body = await bodyOf(message, route, step);
    return onConnection(
      route,
      step,
      (credentials, signal) => connect(route, credentials, signal),
      ({ channel, lost }, onSent) => {
        onSent();
        const confirmed = new Promise((resolve, reject) => {
          channel.on('return', () => reject(new BrokerRefusal(404, 'no queue takes the message')));
          // A nack is no refusal, since other queues may have taken the message. The delay lets the channel's close
          // reason arrive first.
          channel.publish(exchange, key, body, options, (error: unknown) =>
            error ? setImmediate(reject, error) : resolve(null),
          );
        });
        return Promise.race([lost, confirmed]);
      },
    );
  },

  async subscribe(route, { id, buffer, signal }, step) {
    const { exchange, key } = targetOf(route);
    const connection = await connectWithCredentials(route, step, (credentials) => connect(route, credentials, signal));
    const { channel, lost } = connection;
    lost.catch(buffer.fail);
    const queue = exchange ? ownQueue(id) : key;
    try {
      if (exchange) {
        await channel.assertQueue(queue, { durable: true, expires: QUEUE_EXPIRY });
        await channel.bindQueue(queue, exchange, key);
      }
      await channel.prefetch(1);
      await channel.consume(queue, (message) =>
        message
          ? buffer.put(toInbound(message, () => channel.ack(message)))
          : buffer.fail(new Error('the broker cancelled the consumer')),
      );
    } catch (error) {
      rethrow(error);
    }
    return connection;
  },

  async forget(route, id, step) {
    if (!targetOf(route).exchange) return;
    await onConnection(
      route,
      step,
      (credentials, signal) => connect(route, credentials, signal),
      ({ channel }) => channel.deleteQueue(ownQueue(id)),
    );
  },
};
