import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { Client, Dispatcher } from 'undici';
import { setMember } from '../../../../core/json.ts';
import { overLimit } from '../codings.ts';
import type { HeaderMap } from '../headers.ts';
import { mediaTypeOf } from '../media-type.ts';
import type { HttpRequest } from '../request.ts';
import { clientOn, type Destination, isForwarded } from './dial.ts';
import { skipInterimReplies } from './interim.ts';
import type { Pooled } from './pool.ts';

/** Idle connections are closed before servers commonly do so, or 2 s before the time that Keep-Alive gives. */
const IDLE_TIMES = { keepAliveTimeout: 4000, keepAliveTimeoutThreshold: 2000, keepAliveMaxTimeout: 60_000 };

const NOTHING = Buffer.alloc(0);

export interface RawResponse {
  status: number;
  headers: HeaderMap;
  /** The body, or the error that stopped it from being read. The status is valid either way. */
  body: Buffer | Error;
  /** In place of the body, for server-sent events. The connection is open until this ends or is destroyed. */
  stream?: Readable;
}

export interface ReadOptions {
  signal: AbortSignal;
  bodyLimit: number;
  /** Gives server-sent events as a `stream`, which the caller must end. */
  keepsEvents?: boolean;
}

function joined(received: Record<string, string | string[] | undefined>): HeaderMap {
  const headers: HeaderMap = {};
  for (const [name, value = ''] of Object.entries(received))
    setMember(headers, name, typeof value === 'string' ? value : value.join(', '));
  return headers;
}

/** One socket, which carries one request at a time. */
export class HttpConnection implements Pooled {
  private readonly client: Client;
  private readonly expectStatus: () => void;
  /** The socket's and the event loop's counters when the latest request was written. */
  private written: { bytesRead: number; idleTime: number } | undefined;
  /**
   * undici reports the socket's last error, which after a TLS alert only says that the server closed the connection.
   */
  private firstError: Error | undefined;

  constructor(
    readonly key: string,
    private readonly socket: Socket,
    origin: string,
  ) {
    this.client = clientOn(socket, origin, IDLE_TIMES);
    this.expectStatus = skipInterimReplies(socket);
    socket.once('error', (error) => (this.firstError = error));
  }

  get isOpen(): boolean {
    return !this.socket.destroyed;
  }

  /** Whether any of the latest request was written. */
  get hasWritten(): boolean {
    return this.written !== undefined;
  }

  /**
   * How long the process has been idle since the latest request, or undefined if the response has begun. Busy time does
   * not count, since the process cannot see the socket close while it is busy.
   */
  get silence(): number | undefined {
    const { written, socket } = this;
    return written?.bytesRead === socket.bytesRead ? performance.nodeTiming.idleTime - written.idleTime : undefined;
  }

  close(): void {
    this.socket.destroy();
  }

  /** Rejects if no status arrives. `onWrite` is called just before the first byte is sent. */
  send(request: HttpRequest, to: Destination, options: ReadOptions, onWrite: () => void): Promise<RawResponse> {
    const { method, url, body } = request;
    const { signal, bodyLimit, keepsEvents } = options;
    const forwarded = isForwarded(to);
    const path = (forwarded ? url.origin : '') + url.pathname + url.search;
    const headers = forwarded ? { ...to.proxy!.headers, ...request.headers } : request.headers;
    this.written = undefined;

    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const chunks: Buffer[] = [];
      let size = 0;
      let reply: RawResponse | undefined;
      const fail = (error: Error) => {
        signal.removeEventListener('abort', stop);
        this.close();
        reply?.stream?.destroy(error);
        if (reply) resolve({ ...reply, body: error });
        else reject(error);
      };
      const stop = () => fail(signal.reason as Error);
      signal.addEventListener('abort', stop);

      const handler: Dispatcher.DispatchHandler = {
        onRequestStart: () => {
          this.written = { bytesRead: this.socket.bytesRead, idleTime: performance.nodeTiming.idleTime };
          this.expectStatus();
          onWrite();
        },
        onResponseStart: (controller, status, received) => {
          reply = { status, headers: joined(received), body: NOTHING };
          if (!keepsEvents || status !== 200 || mediaTypeOf(reply.headers['content-type']) !== 'text/event-stream')
            return;
          // The empty listener covers an error that comes before the stream has a reader. The reader still gets that
          // error.
          reply.stream = new Readable({ read: () => controller.resume() }).on('error', () => {}).once('close', stop);
          resolve(reply);
        },
        onResponseData(controller, chunk) {
          if (reply!.stream) return reply!.stream.push(chunk) ? undefined : controller.pause();
          size += chunk.length;
          if (size > bodyLimit) fail(overLimit(bodyLimit));
          else chunks.push(chunk);
        },
        onResponseEnd() {
          if (reply!.stream) return void reply!.stream.push(null);
          signal.removeEventListener('abort', stop);
          reply!.body = chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks);
          resolve(reply!);
        },
        onResponseError: (_, error) => fail(this.firstError ?? error),
      };
      this.client.dispatch({ method, path, headers, body }, handler);
    });
  }
}
