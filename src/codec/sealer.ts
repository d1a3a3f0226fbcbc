import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import type { Codec } from './codec.ts';

/** JSON text, or its bytes after a codec. */
export type Stored = string | Uint8Array;

/** Turns values into what is stored and back. Encoded data names its `place`, so that it cannot be moved to another. */
export class Sealer {
  constructor(private readonly codec: Codec | undefined) {}

  get encodes(): boolean {
    return this.codec !== undefined;
  }

  /** Not a promise unless the codec makes it one: this is on the path of every commit. */
  seal(value: unknown, place: string): Stored | Promise<Stored> {
    return this.codec ? this.codec.encode(Buffer.from(JSON.stringify([place, value]))) : JSON.stringify(value);
  }

  async open<Value>(stored: Stored, place: string): Promise<Value> {
    try {
      if (typeof stored === 'string') return JSON.parse(stored) as Value;
      if (!this.codec) throw new Error('it is encoded, and no key was given: set UNWIND_KEYS');
      const [sealedAt, value] = JSON.parse(new TextDecoder().decode(await this.codec.decode(stored))) as [
        string,
        Value,
      ];
      if (sealedAt !== place) throw new Error('it was altered: it belongs somewhere else');
      return value;
    } catch (cause) {
      // The parser's message would quote the data.
      throw new EngineError(
        'encoding',
        `cannot read ${place}: ${cause instanceof SyntaxError ? 'it is damaged' : messageOf(cause)}`,
        { cause },
      );
    }
  }
}
