import type { Payload, PayloadCodec } from '@temporalio/common';
import { type BlobOwner, type BlobReference, isReference, OVERFLOW, referenceTo } from '../wire/overflow.ts';
import { payloadConverter } from '../wire/payload-converter.ts';
import { BlobStore } from './blob-store.ts';
import type { Server } from './server.ts';

const JSON_PLAIN = { encoding: Buffer.from('json/plain') };

const textOf = (bytes: Uint8Array | null | undefined) => new TextDecoder().decode(bytes ?? undefined);

/** Moves the payloads that are marked to overflow into blobs, and fetches them back. It runs before encryption. */
export function overflowCodecOf(server: Server): PayloadCodec {
  async function encode(payload: Payload): Promise<Payload> {
    const mark = payload.metadata?.[OVERFLOW];
    if (!mark) return payload;
    const { taskQueue, ...execution } = JSON.parse(textOf(mark)) as BlobOwner;
    const keepers = await new BlobStore(server, taskQueue).keepFor(execution, textOf(payload.data));
    return referenceTo({ keepers }).payload;
  }

  async function decode(payload: Payload): Promise<Payload> {
    if (!isReference(payload)) return payload;
    const { keepers, isText } = JSON.parse(textOf(payload.data)) as BlobReference;
    const text = (await Promise.all(keepers.map((id) => BlobStore.read(server, id)))).join('');
    return isText ? payloadConverter.toPayload(text) : { metadata: JSON_PLAIN, data: Buffer.from(text) };
  }

  return { encode: (all) => Promise.all(all.map(encode)), decode: (all) => Promise.all(all.map(decode)) };
}
