import { isUtf8 } from 'node:buffer';
import { WebSocket } from 'ws';
import { PAYLOAD_LIMIT } from '../../../../core/payload.ts';
import type { ConnectorContext } from '../../../context.ts';
import { authorization, type Credentials } from '../../authentication/credentials.ts';
import { type HeaderMap, toHeaderMap } from '../../http/headers.ts';
import { tlsAt } from '../../http/request.ts';
import { destinationOf, dial } from '../../http/transport/dial.ts';
import { BrokerRefusal, tooLarge } from '../failures.ts';
import type { MessageBuffer } from '../buffer.ts';
import { bodyOf, headersOf } from '../message.ts';
import { channelUrl, type ChannelRoute } from '../route.ts';
import { onConnection, connectWithCredentials } from './broker.ts';
import type { Protocol } from './index.ts';

/** The close codes by which a server turns a message down, as HTTP statuses. */
const REFUSALS: Record<number, number> = { 1003: 415, 1007: 400, 1008: 403, 1009: 413 };
const [NORMAL, NO_STATUS] = [1000, 1005];
const PING_INTERVAL = 30_000;

function closing({ code, reason }: { code: number; reason: string }): Error {
  const text = `the connection was closed with ${code}${reason && `: ${reason}`}`;
  return REFUSALS[code] ? new BrokerRefusal(REFUSALS[code], text) : new Error(text);
}

async function connect(
  route: ChannelRoute,
  credentials: Credentials | undefined,
  { signal, headers, buffer }: { signal: AbortSignal; headers?: HeaderMap; buffer?: MessageBuffer },
  step: ConnectorContext,
) {
  signal.throwIfAborted();
  const authorized = toHeaderMap({
    ...headers,
    ...(credentials && { authorization: authorization(credentials, step) }),
  });
  const url = channelUrl(route);
  const overHttp = new URL(url.href.replace(/^ws/, 'http'));
  const dialled = await dial(destinationOf(overHttp, tlsAt(overHttp, route.authentication)), signal);
  const options = { headers: authorized, maxPayload: PAYLOAD_LIMIT, createConnection: () => dialled };
  const socket = new WebSocket(url, options);
  signal.addEventListener('abort', () => socket.terminate());
  socket.on('message', (body: Buffer) => buffer?.put({ body }));
  const closed = new Promise<{ code: number; reason: string }>((resolve) =>
    socket.on('close', (code, reason) => resolve({ code, reason: reason.toString() })),
  );
  await new Promise((resolve, reject) => {
    socket.on('open', resolve).on('error', reject);
    socket.on('unexpected-response', (_, { statusCode }) =>
      reject(new BrokerRefusal(statusCode!, `the handshake was answered ${statusCode}`)),
    );
  });
  socket.on('error', (error: NodeJS.ErrnoException) =>
    buffer?.fail(error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH' ? tooLarge() : error),
  );
  const close = () => {
    socket.close(NORMAL);
    return closed;
  };
  return { socket, closed, close };
}

/** Pings the server, since a connection that died unnoticed would lose every later message. */
function watchForSilence(socket: WebSocket, buffer: MessageBuffer): void {
  let isHeard = true;
  const pings = setInterval(() => {
    if (isHeard) socket.ping();
    else buffer.fail(new Error(`the server did not answer a ping within ${PING_INTERVAL / 1000} s`));
    isHeard = false;
  }, PING_INTERVAL).unref();
  const hear = () => (isHeard = true);
  socket.on('pong', hear).on('ping', hear).on('message', hear);
  socket.on('close', () => clearInterval(pings));
}

export const protocol: Protocol = {
  async publish(route, message, step) {
    const headers = { 'idempotency-key': step.idempotencyKey, ...toHeaderMap(headersOf(message)) };
    const body = await bodyOf(message, route, step);
    return onConnection(
      route,
      step,
      (credentials, signal) => connect(route, credentials, { signal, headers }, step),
      async ({ socket, closed, close }, onSent) => {
        // A server may accept the handshake and close at once, which would be taken for its answer to the close below.
        socket.ping();
        const early = await Promise.race([
          closed,
          new Promise<void>((resolve) => socket.once('pong', () => resolve())),
        ]);
        if (early || socket.readyState !== WebSocket.OPEN) throw closing(await closed);
        onSent();
        socket.send(body, { binary: !isUtf8(body) });
        // There is no acknowledgement, but a server answers a close only after it has read what came before.
        const ending = await close();
        if (ending.code !== NORMAL && ending.code !== NO_STATUS) throw closing(ending);
      },
    );
  },

  async subscribe(route, subscription, step) {
    const connection = await connectWithCredentials(route, step, (credentials) =>
      connect(route, credentials, subscription, step),
    );
    void connection.closed.then((ending) => subscription.buffer.fail(closing(ending)));
    watchForSilence(connection.socket, subscription.buffer);
    return { ...connection, isLossy: true };
  },
};
