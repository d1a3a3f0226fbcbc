import {
  BinaryPayloadConverter,
  CompositePayloadConverter,
  JsonPayloadConverter,
  type Payload,
  UndefinedPayloadConverter,
} from '@temporalio/common';
import { isExactRecord, parseJson, stringifyRecord } from '../../../core/json-text.ts';
import { type Numeric, readNumber } from '../../../core/numbers.ts';

// The SDK's own UTF-8 encoder and decoder are written in JavaScript, and are so slow that a backlog of large events
// makes a workflow task time out.
const encoder = new TextEncoder();
const decoder = new TextDecoder();
/** The copy belongs to the sandbox, where `instanceof` would not know the original. */
const encode = (text: string) => new Uint8Array(encoder.encode(text));
const decode = (bytes: Uint8Array) => decoder.decode(bytes);

/**
 * Reads a number in a payload that `stringifyRecord` did not mark as exact: it is another client's, or holds no BigInt.
 * Digits that JSON would write for a double may have been a double, and must replay as one. Other digits are read
 * exactly, since a double would round them.
 */
function readUnmarked(token: string): Numeric {
  const double = Number(token);
  return String(double) === token ? double : readNumber(token);
}

/** Temporal's own `json/plain`, which every client reads, with whole numbers of any size as plain numbers. */
class ExactJsonConverter extends JsonPayloadConverter {
  override toPayload(value: unknown): Payload | undefined {
    if (value === undefined) return undefined;
    return { metadata: { encoding: encode(this.encodingType) }, data: encode(stringifyRecord(value)) };
  }

  override fromPayload<Value>(payload: Payload): Value {
    if (!payload.data) return super.fromPayload(payload);
    const text = decode(payload.data);
    return parseJson<Value>(text, isExactRecord(text) ? readNumber : readUnmarked);
  }
}

/** For clients, workers and the sandbox alike. The SDK loads this by its path. */
export const payloadConverter = new CompositePayloadConverter(
  new UndefinedPayloadConverter(),
  new BinaryPayloadConverter(),
  new ExactJsonConverter(),
);
