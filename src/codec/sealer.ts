import { isUint8Array } from 'node:util/types';
import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import { parseRecord, stringifyRecord } from '../core/json-text.ts';
import type { Codec } from './codec.ts';

/** JSON text, or its bytes after a codec. */
export type Stored = string | Uint8Array;

/** What is stored where there is no codec. */
export const unencoded = (value: unknown): Stored => stringifyRecord(value);

/** A string from a codec would be parsed as JSON when read back, and the run would be lost. */
function bytesOnly(encoded: unknown): Uint8Array {
  if (isUint8Array(encoded)) return encoded;
  throw new TypeError('`encode` must give a Uint8Array');
}

const cannotEncode = (cause: unknown) =>
  Promise.reject(new EngineError('encoding', `the codec cannot encode: ${messageOf(cause)}`, { cause }));

/**
 * Turns values into their stored form and back. Encoded data includes its `location`, so that it cannot be swapped with
 * another record.
 */
export class Sealer {
  constructor(readonly codec: Codec | undefined) {
    if (codec !== undefined && (typeof codec.encode !== 'function' || typeof codec.decode !== 'function'))
      throw new EngineError('invalid', 'a codec has the functions `encode` and `decode`');
  }

  get encodes(): boolean {
    return this.codec !== undefined;
  }

  /** Synchronous unless the codec is asynchronous, since every commit calls this. */
  seal(value: unknown, location: string): Stored | Promise<Stored> {
    if (!this.codec) return unencoded(value);
    return this.encode(Buffer.from(stringifyRecord([location, value])));
  }

  /** The codec's `encode`, with its failures explained. */
  encode(plain: Uint8Array): Uint8Array | Promise<Uint8Array> {
    try {
      const encoded = this.codec!.encode(plain);
      return isUint8Array(encoded) ? encoded : Promise.resolve(encoded).then(bytesOnly).catch(cannotEncode);
    } catch (cause) {
      return cannotEncode(cause);
    }
  }

  async decode(encoded: Uint8Array, what: string): Promise<Uint8Array> {
    try {
      return await this.codec!.decode(encoded);
    } catch (cause) {
      throw new EngineError('encoding', `cannot read ${what}: ${messageOf(cause)}`, { cause });
    }
  }

  /** Throws if the codec cannot read even what it has just written, as when a key service is down. */
  async check(): Promise<void> {
    const location = 'a test of the codec';
    await this.open(await this.seal(null, location), location);
  }

  async open<Value>(stored: Stored, location: string): Promise<Value> {
    try {
      if (typeof stored === 'string') return parseRecord<Value>(stored);
      if (!this.codec) throw new Error('it is encoded, and no key was given: set UNWIND_KEYS');
      const [sealedAt, value] = parseRecord<[string, Value]>(new TextDecoder().decode(await this.codec.decode(stored)));
      if (sealedAt !== location) throw new Error('it was altered: it belongs somewhere else');
      return value;
    } catch (cause) {
      // The parser's error quotes the data, so it is not even kept as the cause.
      if (cause instanceof SyntaxError) throw new EngineError('encoding', `cannot read ${location}: it is damaged`);
      throw new EngineError('encoding', `cannot read ${location}: ${messageOf(cause)}`, { cause });
    }
  }
}
