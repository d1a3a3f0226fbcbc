import type { Json } from './json.ts';
import { isBeyondSafeInteger, type Numeric, readNumber } from './numbers.ts';

// JSON text in which whole numbers keep their digits. Node 20's JSON cannot see or write a number's source text, so
// these go over the text a second time, but only if it has such a number. The grammar and its errors stay Node's.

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
  // A second reading has the long numbers in quotes. Where it has text and the first has a number, that text is the digits.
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

/** Null if the value may hold a BigInt. */
function stringifyNatively(value: unknown, indent?: number): string | null {
  // Applications add this method, and their BigInts would then be written as text or rounded.
  if ('toJSON' in BigInt.prototype) return null;
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    return null;
  }
}

/** Writes a zero for each number, and then puts what `write` makes of the numbers in the zeros' places. */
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

/** `JSON.stringify`, which writes a BigInt as a plain number. It too gives undefined for undefined. */
export function stringifyJson(value: unknown, indent?: number): string {
  const text = stringifyNatively(value, indent);
  return text === null ? stringifyWith(String, value, indent) : text;
}

/** Starts recorded text whose long whole numbers are BigInts. Without it they are doubles, as version 0.1 wrote them. */
const EXACT = ' ';

const keepingForm = (number: Numeric) =>
  typeof number === 'number' && isBeyondSafeInteger(number) ? number.toExponential() : String(number);

export const isExactRecord = (text: string): boolean => text.startsWith(EXACT);

/** Recorded text that says of each number whether it is a BigInt or a double. Any JSON parser reads it. */
function stringifyExactRecord(value: unknown): string {
  const text = stringifyWith(keepingForm, value);
  return text && EXACT + text;
}

/** For what Unwind reads back itself, with `parseRecord`: a BigInt comes back as a BigInt, and a double as a double. */
export function stringifyRecord(value: unknown): string {
  const text = stringifyNatively(value);
  return text === null ? stringifyExactRecord(value) : text;
}

export const parseRecord = <Value = Json>(text: string): Value =>
  isExactRecord(text) ? parseJson<Value>(text) : (JSON.parse(text) as Value);

/** A deep copy without the members that are undefined. */
export const throughJson = <Value>(value: Value): Value => parseRecord(stringifyRecord(value));
