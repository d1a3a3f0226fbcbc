import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import proto from '@temporalio/proto';
import type { Codec } from '../../codec/codec.ts';
import { Sealer } from '../../codec/sealer.ts';
import { builtFile } from '../../steps/package-files.ts';
import { ENCRYPTED, isEncrypted } from './wire/payloads.ts';
import { CLEAR } from './wire/protocol.ts';

const { Payload: Message } = proto.temporal.api.common.v1;
const METADATA = { encoding: new TextEncoder().encode(ENCRYPTED) };

/** An encrypted payload holds the protobuf of the plain one. */
export function payloadCodecOf(codec: Codec): PayloadCodec {
  const sealer = new Sealer(codec);

  async function encode(payload: Payload): Promise<Payload> {
    const { [CLEAR]: isClear, ...metadata } = payload.metadata ?? {};
    if (isClear) return { ...payload, metadata };
    return { metadata: METADATA, data: await sealer.encode(Message.encode(payload).finish()) };
  }

  async function decode(payload: Payload): Promise<Payload> {
    if (!isEncrypted(payload)) return payload;
    const { metadata, data } = Message.decode(await sealer.decode(payload.data ?? new Uint8Array(), 'a payload'));
    return { metadata, data };
  }

  return { encode: (all) => Promise.all(all.map(encode)), decode: (all) => Promise.all(all.map(decode)) };
}

/** For clients and workers. With a codec, a failure's text would stay in the clear without the failure converter. */
export const dataConverterOf = (codec: Codec | undefined): DataConverter => ({
  payloadConverterPath: builtFile('hosts/temporal/wire/payload-converter.js'),
  ...(codec && {
    payloadCodecs: [payloadCodecOf(codec)],
    failureConverterPath: builtFile('hosts/temporal/wire/encoding-converter.js'),
  }),
});
