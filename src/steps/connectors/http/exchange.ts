import { setTimeout as sleep } from 'node:timers/promises';
import { codingsOf, decodeBody, decodeStream } from './codings.ts';
import type { HttpRequest } from './request.ts';
import { HttpConnection, type ReadOptions, type RawResponse } from './transport/connection.ts';
import { type Destination, destinationOf, dial, isForwarded } from './transport/dial.ts';
import { processPool } from './transport/pool.ts';
import { isShortage } from './transport/shortage.ts';

export interface ExchangeOptions extends ReadOptions {
  /**
   * Called whenever the number of copies of the request that the server may have changes. At 0, the server cannot have
   * acted.
   */
  onCopies?: (copies: number) => void;
  /** Called when the request begins to wait for a connection. It gives the function to call when the wait ends. */
  onQueued?: () => (() => void) | undefined;
}

/**
 * If the server closed an idle connection just as we wrote to it, the close arrives within a round trip. After this
 * many milliseconds, assume that the server received the request.
 */
const LONGEST_CROSSING = 1000;
const [SHORTEST_PAUSE, LONGEST_PAUSE] = [20, 1000];

const IDEMPOTENT_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE']);

const isRepeatable = ({ method, headers, repeatable }: HttpRequest) =>
  repeatable ?? (IDEMPOTENT_METHODS.has(method) || Boolean(headers['idempotency-key']));

/**
 * In TLS 1.3 a server rejects a client certificate after the client has begun to send, but reads none of the request.
 */
const isCertificateRefusal = (error: unknown) =>
  /^ERR_SSL_.*ALERT_.*(?:CERTIFICATE|UNKNOWN_CA)/.test((error as NodeJS.ErrnoException).code ?? '');

/** Some servers close an idle connection with a 408, which means that they read no request. */
const isIdleTimeout = ({ status, headers }: RawResponse) =>
  status === 408 && headers.connection?.toLowerCase() === 'close';

function keyOf({ url, host, tls, proxy }: Destination): string {
  const direct = `${url.origin} ${host} ${tls.id}`;
  return proxy ? `${direct} ${proxy.url.origin}` : direct;
}

/** Waits out this machine's lack of file descriptors or ports, which is no fault of the server's. */
async function connect(key: string, to: Destination, { signal, onQueued }: ExchangeOptions): Promise<HttpConnection> {
  let endWait: (() => void) | undefined;
  try {
    for (let pause = SHORTEST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      try {
        const socket = await dial(to, signal, isForwarded(to));
        const connection = new HttpConnection(key, socket, to.url.origin);
        socket.once('close', () => processPool().evict(connection));
        return connection;
      } catch (error) {
        if (!isShortage(error)) throw error;
      }
      endWait ??= onQueued?.();
      processPool().closeIdle();
      await sleep(pause * (0.5 + Math.random()), undefined, { signal });
    }
  } finally {
    endWait?.();
  }
}

/**
 * A server may close an idle connection just as a request is written. So only a request that is safe to repeat reuses a
 * connection, and it is resent once, on a new connection, if that seems to have happened.
 */
async function roundTrip(request: HttpRequest, options: ExchangeOptions): Promise<RawResponse> {
  const { signal, onCopies, onQueued } = options;
  signal.throwIfAborted();
  const to = destinationOf(request.url, request.tls, request.headers.host);
  const [pool, key] = [processPool(), keyOf(to)];
  let lease = pool.take(key);
  if (!lease) {
    const endWait = onQueued?.();
    lease = await pool.wait(key, signal).finally(endWait);
  }
  let connection = lease.connection as HttpConnection | undefined;
  let reply: RawResponse | undefined;
  let copies = 0;
  const count = (more: number) => {
    copies += more;
    onCopies?.(copies);
  };
  const onWrite = () => count(1);
  try {
    if (connection?.isOpen && isRepeatable(request)) {
      try {
        reply = await connection.send(request, to, options, onWrite);
        if (!isIdleTimeout(reply)) return reply;
        count(-1);
      } catch (error) {
        const mayHaveCrossed = (connection.silence ?? Infinity) <= LONGEST_CROSSING;
        if (signal.aborted || (connection.hasWritten && !mayHaveCrossed)) throw error;
      }
    }
    connection?.close();
    connection = await connect(key, to, options);
    try {
      return (reply = await connection.send(request, to, options, onWrite));
    } catch (error) {
      if (connection.hasWritten && isCertificateRefusal(error)) count(-1);
      throw error;
    }
  } finally {
    // A stream may last for days, so it takes its connection out of the pool, where it would keep calls waiting.
    pool.release(key, connection?.isOpen && !reply?.stream ? connection : undefined);
  }
}

/** One request and its reply, decompressed. */
export async function exchange(request: HttpRequest, options: ExchangeOptions): Promise<RawResponse> {
  const reply = await roundTrip(request, options);
  const { headers, body, stream } = reply;
  const codings = codingsOf(headers);
  if (codings.length === 0) return reply;
  if (stream) return { ...reply, stream: decodeStream(stream, codings) };
  if (!Buffer.isBuffer(body) || body.length === 0) return reply;
  return { ...reply, body: await decodeBody(body, codings, options.bodyLimit).catch((error: Error) => error) };
}
