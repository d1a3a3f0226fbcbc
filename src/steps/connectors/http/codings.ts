import { pipeline, Readable, type Transform } from 'node:stream';
import zlib from 'node:zlib';
import { messageOf } from '../../../core/failure.ts';
import type { HeaderMap } from './headers.ts';

/** The body arrived, but cannot be used. A retry would get the same body. */
export class UnusableBody extends Error {}

export const overLimit = (limit: number): UnusableBody => new UnusableBody(`it is over the limit of ${limit} bytes`);

/** Each decoder takes memory, and no real server applies more codings than this. */
const MOST_CODINGS = 3;

/** Some servers leave out the zlib header that RFC 9110 asks for. Its first byte ends in 8. */
const inflate = (first: Buffer) => ((first[0]! & 0x0f) === 8 ? zlib.createInflate() : zlib.createInflateRaw());

const DECODERS = new Map<string, (first: Buffer) => Transform>([
  ['gzip', () => zlib.createGunzip()],
  ['x-gzip', () => zlib.createGunzip()],
  ['deflate', inflate],
  ['br', () => zlib.createBrotliDecompress()],
]);
// From Node 22.15.
const { createZstdDecompress } = zlib as { createZstdDecompress?: () => Transform };
if (createZstdDecompress) DECODERS.set('zstd', () => createZstdDecompress());

/** A reply's codings, in the order in which they were applied. */
export function codingsOf({ 'content-encoding': content, 'transfer-encoding': transfer }: HeaderMap): string[] {
  if (content === undefined && (transfer === undefined || transfer === 'chunked')) return [];
  const names = `${content ?? ''},${transfer ?? ''}`.toLowerCase().split(/[\s,]+/);
  return names.filter((name) => !['', 'identity', 'chunked'].includes(name));
}

async function* undo(coding: string, source: AsyncIterable<Buffer>, limit: number): AsyncGenerator<Buffer> {
  const decoderFor = DECODERS.get(coding);
  if (!decoderFor) throw new UnusableBody(`its content coding, ${JSON.stringify(coding)}, is not supported`);
  const chunks = source[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  let lost: unknown;
  async function* all() {
    yield first.value as Buffer;
    try {
      yield* { [Symbol.asyncIterator]: () => chunks };
    } catch (error) {
      throw (lost = error);
    }
  }
  let size = 0;
  try {
    for await (const chunk of pipeline(all, decoderFor(first.value), () => {}) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > limit) throw overLimit(limit);
      yield chunk;
    }
  } catch (error) {
    throw error === lost ? error : new UnusableBody(messageOf(error));
  }
}

/** `limit` applies after each decoding stage, which guards against decompression bombs. */
async function* decoded(source: Readable, codings: string[], limit: number): AsyncGenerator<Buffer> {
  if (codings.length > MOST_CODINGS) throw new UnusableBody(`it has more than ${MOST_CODINGS} content codings`);
  yield* codings.reduceRight((inner: AsyncIterable<Buffer>, coding) => undo(coding, inner, limit), source);
}

export async function decodeBody(body: Buffer, codings: string[], limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of decoded(Readable.from([body]), codings, limit)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** A stream has no total size limit. Its reader limits each event. */
export function decodeStream(source: Readable, codings: string[]): Readable {
  const stream = Readable.from(decoded(source, codings, Infinity), { objectMode: false }).on('error', () => {});
  const destroy = stream._destroy.bind(stream);
  // A generator that waits for a silent server cannot be ended, so its source is ended first.
  stream._destroy = (error, done) => (source.destroy(), destroy(error, done));
  return stream;
}
