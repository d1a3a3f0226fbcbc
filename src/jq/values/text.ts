import { allocate, allocateArray, allocateString, spend, spendOnText } from '../runtime/budget.ts';

const SURROGATE = /[\ud800-\udfff]/;
const BYTES_PER_PIECE = 24;

/** The number of UTF-16 units in the code point that starts at `offset`. */
export const widthAt = (text: string, offset: number): number => ((text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1);

export function codePointLength(text: string): number {
  spendOnText(text);
  if (!SURROGATE.test(text)) return text.length;
  let length = 0;
  for (let offset = 0; offset < text.length; offset += widthAt(text, offset)) length++;
  return length;
}

/** `length` is the text's length in code points. */
export function sliceCodePoints(text: string, length: number, from: number, to: number): string {
  if (length === text.length) return text.slice(from, to);
  let start = 0;
  for (let count = 0; count < from; count++) start += widthAt(text, start);
  let end = start;
  for (let count = from; count < to; count++) end += widthAt(text, end);
  return text.slice(start, end);
}

/** Orders by code point. JavaScript's `<` orders by UTF-16 unit, which puts emoji before U+E000 to U+FFFF. */
export function compareText(left: string, right: string): number {
  const shorter = left.length < right.length ? left : right;
  spendOnText(shorter);
  let offset = 0;
  while (offset < shorter.length && left.charCodeAt(offset) === right.charCodeAt(offset)) offset++;
  return (left.codePointAt(offset) ?? -1) - (right.codePointAt(offset) ?? -1);
}

/** The engine joins strings without copying them; whatever reads the result pays for its whole length. */
export function concatenate(left: string, right: string): string {
  allocateString(left.length + right.length, Math.min(left.length, right.length));
  return left + right;
}

export function splitText(text: string, separator: string): string[] {
  spendOnText(text);
  if (text === '') return [];
  if (separator === '') spend(text.length);
  const pieces = separator === '' ? Array.from(text) : text.split(separator);
  allocateArray(pieces.length);
  allocate(pieces.length * BYTES_PER_PIECE);
  return pieces;
}

export function utf8(text: string): Uint8Array {
  spendOnText(text);
  allocate(text.length);
  return new TextEncoder().encode(text);
}

export const fromUtf8 = (bytes: Uint8Array): string => new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes);
