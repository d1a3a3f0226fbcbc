// How values go to PostgreSQL and come back. This is a storage format.
import type { CustomTypesConfig } from 'pg';
import type { Stored } from '../../codec/sealer.ts';

/** `text` refuses NUL, and UTF-8 has no lone surrogates. They are written as U+FFFF and their code, as is U+FFFF itself. */
const UNSTORABLE = /[\0\uffff\p{Surrogate}]/gu;
const ESCAPED = /\uffff([\da-f]{4})/g;

export const encodeText = (text: string): string =>
  text.replace(UNSTORABLE, (unit) => `\uffff${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const decodeText = (text: string): string =>
  text.replace(ESCAPED, (_, code: string) => String.fromCharCode(parseInt(code, 16)));

/** JSON never begins with this byte, so it marks what a codec has encoded. */
const ENCODED = Buffer.of(0);

export const encodePayload = (stored: Stored): Buffer =>
  typeof stored === 'string' ? Buffer.from(stored) : Buffer.concat([ENCODED, stored]);

export function decodePayload(hex: string): Stored {
  const bytes = Buffer.from(hex.slice('\\x'.length), 'hex');
  return bytes[0] === ENCODED[0] ? bytes.subarray(1) : bytes.toString();
}

const [BOOLEAN, BYTEA, BIGINT, INTEGER, DOUBLE, NUMERIC] = [16, 17, 20, 23, 701, 1700];
const PARSERS = new Map<number, (text: string) => unknown>([
  [BOOLEAN, (text) => text === 't'],
  [BYTEA, decodePayload],
  ...[BIGINT, INTEGER, DOUBLE, NUMERIC].map((type) => [type, Number] as const),
]);

/** Given with each query, so that the parsers which an application has set on pg change nothing. */
export const TYPES: CustomTypesConfig = { getTypeParser: (type: number) => PARSERS.get(type) ?? decodeText };
