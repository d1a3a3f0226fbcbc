import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { brotliDecompress, gunzip, inflate } from 'node:zlib';
import { Client } from 'undici';
import { messageOf } from '../../../core/failure.ts';
import type { HeaderMap } from './headers.ts';
import { mediaTypeOf } from './media-type.ts';
import type { HttpRequest } from './request.ts';

/** The body arrived, but cannot be used. Asking again would bring the same one. */
export class UnusableBody extends Error {}

export interface Reply {
  status: number;
  headers: HeaderMap;
  /** Or why it could not be read. The status still says what became of the request. */
  body: Buffer | Error;
  /** In place of the body, for server-sent events. The connection is open until this ends or is destroyed. */
  stream?: Readable;
}

export interface ExchangeOptions {
  signal: AbortSignal;
  bodyLimit: number;
  keepsEvents?: boolean;
  /** Called just before the first byte is sent. Until then the server cannot have acted. */
  onConnected: () => void;
}

const DECOMPRESSORS = new Map([
  ['gzip', promisify(gunzip)],
  ['deflate', promisify(inflate)],
  ['br', promisify(brotliDecompress)],
]);

/**
 * One request and its reply, on a connection of its own. A pooled connection may be closed by the server just as the
 * request is written, and that would leave unknown the outcome of a request which nobody read.
 */
export async function exchange(request: HttpRequest, options: ExchangeOptions): Promise<Reply> {
  const { method, url, headers, body } = request;
  const { bodyLimit, onConnected } = options;
  // A socket never takes its listener off a signal, so each gets a signal of its own.
  const signal = AbortSignal.any([options.signal]);
  signal.throwIfAborted();
  // The signal is the only clock. The socket gets it too, as undici looks at a request's signal only once connected.
  const client = new Client(url.origin, { headersTimeout: 0, bodyTimeout: 0, connect: { timeout: 0, signal } });
  client.once('connect', onConnected);
  let stream: Readable | undefined;
  try {
    const path = url.pathname + url.search;
    const response = await client.request({ method, path, headers, body, signal, reset: true });
    const received = Object.fromEntries(
      Object.entries(response.headers).map(([name, value]) => [name, [value].flat().join(', ')]),
    );
    if (
      options.keepsEvents &&
      response.statusCode === 200 &&
      mediaTypeOf(received['content-type']) === 'text/event-stream'
    ) {
      // Its reader learns of an error, however early that comes.
      stream = response.body.on('error', () => {}).once('close', () => void client.destroy());
      return { status: response.statusCode, headers: received, body: Buffer.alloc(0), stream };
    }
    const content = await readBody(response.body, received['content-encoding'], bodyLimit).catch(
      (error: Error) => error,
    );
    return { status: response.statusCode, headers: received, body: content };
  } finally {
    if (!stream) await client.destroy();
  }
}

async function readBody(stream: Readable, encoding: string | undefined, limit: number): Promise<Buffer> {
  const tooLarge = () => new UnusableBody(`it is over the limit of ${limit} bytes`);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  const decompress = DECOMPRESSORS.get(encoding?.toLowerCase() ?? 'identity');
  if (!decompress || size === 0) return bytes;
  return decompress(bytes, { maxOutputLength: limit }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge() : new UnusableBody(messageOf(error));
  });
}
