import type { Msg, MsgHdrsImpl } from '@nats-io/transport-node';
import { z } from 'zod';
import { messageOf } from '../../../../core/failure.ts';
import { optionalPeer } from '../../../optional-peer.ts';
import type { Credentials } from '../../authentication/credentials.ts';
import { misconfigured } from '../../http/input.ts';
import { BrokerRefusal } from '../failures.ts';
import { bodyOf, headersOf } from '../message.ts';
import type { ChannelRoute } from '../route.ts';
import { bindingOf, onConnection, requireAddress, connectWithCredentials } from './broker.ts';
import type { Inbound, Protocol } from './index.ts';

const loadClient = optionalPeer({
  neededBy: 'NATS',
  install: '@nats-io/transport-node@3.3',
  toError: misconfigured,
  load: (explain) => import('@nats-io/transport-node').catch(explain),
});

const bindingSchema = z.object({ queue: z.string().regex(/^\S+$/).optional() });

function subjectOf(route: ChannelRoute): string {
  if (/\s/.test(route.address)) throw misconfigured('a subject cannot hold white space');
  return requireAddress(route);
}

async function connect({ url }: ChannelRoute, credentials: Credentials | undefined, signal: AbortSignal) {
  const nats = await loadClient();
  const classified = (error: unknown) =>
    error instanceof nats.PermissionViolationError
      ? new BrokerRefusal(403, error)
      : error instanceof nats.AuthorizationError
        ? new BrokerRefusal(401, error)
        : error;
  const { login, token } = credentials ?? {};
  const tls = url.protocol === 'tls:' ? {} : undefined;
  const options = { servers: url.host, user: login?.username, pass: login?.password, token, tls, reconnect: false };
  const client = await nats.connect(options).catch((error: unknown) => {
    throw classified(error);
  });
  if (signal.aborted) await client.close();
  signal.addEventListener('abort', () => void client.close());
  // A NATS server reports refusals as asynchronous status events, and keeps the connection open.
  const lost = (async (): Promise<never> => {
    for await (const status of client.status()) if (status.type === 'error') throw classified(status.error);
    throw new Error('the connection was closed');
  })();
  lost.catch(() => {});
  /** Resolves once the server has read everything sent, and any error from the server has arrived. */
  const confirmed = () => Promise.race([lost, client.flush().then(() => new Promise(setImmediate))]);
  return { client, lost, confirmed, classified, close: () => client.close() };
}

function headersIn(message: Msg): Inbound['headers'] {
  try {
    return Object.fromEntries([...(message.headers ?? [])].map(([name, values]) => [name, values.join(', ')]));
  } catch {
    // A server passes on names that the client cannot read, and an error here would stop the client's reading for good.
    return {};
  }
}

const toInbound = (message: Msg): Inbound => ({ body: Buffer.from(message.data), headers: headersIn(message) });

export const protocol: Protocol = {
  loadClient,

  async publish(route, message, step) {
    const [subject, body, headers] = [
      subjectOf(route),
      await bodyOf(message, route, step),
      (await loadClient()).headers(),
    ];
    if (/(^|\.)[*>](\.|$)/.test(subject))
      throw misconfigured('a message cannot be published to a subject with a wildcard');
    try {
      // JetStream drops a second message with the same id.
      for (const [name, value] of Object.entries({ 'Nats-Msg-Id': step.idempotencyKey, ...headersOf(message) }))
        headers.set(name, value);
    } catch (error) {
      throw misconfigured(`with.message.headers: ${messageOf(error)}`);
    }
    return onConnection(
      route,
      step,
      (credentials, signal) => connect(route, credentials, signal),
      ({ client, confirmed }, onSent) => {
        const limit = client.info!.max_payload;
        if (body.length + (headers as MsgHdrsImpl).encode().length > limit)
          throw new BrokerRefusal(413, `the server takes messages of up to ${limit} bytes`);
        onSent();
        client.publish(subject, body, { headers });
        return confirmed();
      },
    );
  },

  async subscribe(route, { buffer, signal }, step) {
    const [subject, { queue }] = [subjectOf(route), bindingOf(bindingSchema, route, 'operation')];
    const connection = await connectWithCredentials(route, step, (credentials) => connect(route, credentials, signal));
    connection.lost.catch(buffer.fail);
    connection.client.subscribe(subject, {
      queue,
      callback: (error, message) =>
        error ? buffer.fail(connection.classified(error)) : buffer.put(toInbound(message)),
    });
    await connection.confirmed();
    // Draining reads the messages that the server has already sent.
    return { close: () => connection.client.drain(), isLossy: true, isShared: queue !== undefined };
  },
};
