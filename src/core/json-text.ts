import type { Json } from './json.ts';
import { isBeyondSafeInteger, type Numeric, readNumber } from './numbers.ts';

// JSON text in which large whole numbers keep their digits. Node 20's JSON cannot read or write a number's source text,
// so these functions make a second pass over text that has such a number. Node still does the parsing and reports the
// errors.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** 2^53 has 16 digits. */
const LONG_NUMBER = /(?:^|[\s,:[])-?\d{16}/;

type Container = Record<string, unknown>;

const replaceNumbers = (text: string, replace: (token: string) => string) =>
  text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : replace(token)));

/** `JSON.parse`, with a BigInt for each whole number beyond 2^53. */
export function parseJson<Value = Json>(text: string, read: (token: string) => Numeric = readNumber): Value {
  const rounded = [JSON.parse(text) as Value];
  if (!LONG_NUMBER.test(text)) return rounded[0]!;
  // Parse again with the long numbers in quotes. Where this gives a string and the first parse gave a number, the
  // string has the exact digits.
  const quoted: unknown = [JSON.parse(replaceNumbers(text, (token) => (token.length < 16 ? token : `"${token}"`)))];
  const pending = [[rounded as unknown, quoted] as [Container, Container]];
  for (let pair; (pair = pending.pop());) {
    const [target, source] = pair;
    for (const [key, value] of Object.entries(target)) {
      const written = source[key];
      if (typeof value === 'number' && typeof written === 'string') target[key] = read(written);
      else if (typeof value === 'object' && value !== null) pending.push([value as Container, written as Container]);
    }
  }
  return rounded[0]!;
}

/** `JSON.stringify`, or null if the value may hold a BigInt. */
function stringifyNatively(value: unknown, indent?: number): string | null {
  // Some applications add `BigInt.prototype.toJSON`, which would write BigInts as strings or round them.
  if ('toJSON' in BigInt.prototype) return null;
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    return null;
  }
}

/** Writes 0 as a placeholder for each number, then replaces each placeholder with the text from `write`. */
function stringifyWith(write: (number: Numeric) => string, value: unknown, indent?: number): string {
  const numbers: string[] = [];
  function setAside(this: Container, key: string, converted: unknown): unknown {
    const item = typeof this[key] === 'bigint' ? this[key] : converted instanceof Number ? +converted : converted;
    if (typeof item !== 'bigint' && !Number.isFinite(item)) return item;
    numbers.push(write(item as Numeric));
    return 0;
  }
  const text = JSON.stringify(value, setAside, indent);
  let next = 0;
  return text && replaceNumbers(text, () => numbers[next++]!);
}

/** Like `JSON.stringify`, but writes a BigInt as a plain number. It also returns undefined for undefined. */
export function stringifyJson(value: unknown, indent?: number): string {
  const text = stringifyNatively(value, indent);
  return text === null ? stringifyWith(String, value, indent) : text;
}

/**
 * This prefix marks stored text whose long whole numbers are BigInts. Without it they are doubles, as version 0.1 wrote
 * them.
 */
const EXACT = ' ';

const keepingForm = (number: Numeric) =>
  typeof number === 'number' && isBeyondSafeInteger(number) ? number.toExponential() : String(number);

export const isExactRecord = (text: string): boolean => text.startsWith(EXACT);

/** Writes large doubles with an exponent, so that they can be told from BigInts. The result is still valid JSON. */
function stringifyExactRecord(value: unknown): string {
  const text = stringifyWith(keepingForm, value);
  return text && EXACT + text;
}

/** For data that Unwind reads back with `parseRecord`: a BigInt comes back as a BigInt, and a double as a double. */
export function stringifyRecord(value: unknown): string {
  const text = stringifyNatively(value);
  return text === null ? stringifyExactRecord(value) : text;
}

export const parseRecord = <Value = Json>(text: string): Value =>
  isExactRecord(text) ? parseJson<Value>(text) : (JSON.parse(text) as Value);

/** A deep copy without the members that are undefined. */
export const throughJson = <Value>(value: Value): Value => parseRecord(stringifyRecord(value));
