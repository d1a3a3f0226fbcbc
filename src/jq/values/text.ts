import { allocate, allocateString, spend, spendOnText } from '../runtime/budget.ts';

const SURROGATE = /[\ud800-\udfff]/;
const BYTES_PER_PIECE = 32;
const LONGEST_NATIVE_SEARCH = 32;
const CHARACTERS_SEARCHED_PER_STEP = 4;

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

/**
 * V8 joins strings without copying them, so only the shorter is charged. Whatever reads the result is charged for its
 * whole length.
 */
export function concatenate(left: string, right: string): string {
  allocateString(left.length + right.length, Math.min(left.length, right.length));
  return left + right;
}

/** Visits the offset of each occurrence of a non-empty `part`, overlapping ones too, until `visit` returns true. */
export function searchText(text: string, part: string, visit: (offset: number) => boolean): boolean {
  spendOnText(text);
  if (part.length > text.length) return false;
  if (part.length > LONGEST_NATIVE_SEARCH) return searchLinearly(text, part, visit);
  for (let offset = text.indexOf(part); offset >= 0; offset = text.indexOf(part, offset + 1)) {
    spend(1);
    if (visit(offset)) return true;
  }
  return false;
}

/** Knuth-Morris-Pratt search. V8's `indexOf` can take time proportional to the product of the two lengths. */
function searchLinearly(text: string, part: string, visit: (offset: number) => boolean): boolean {
  spend(Math.ceil((text.length + part.length) / CHARACTERS_SEARCHED_PER_STEP));
  const borders = new Int32Array(part.length + 1);
  const extend = (matched: number, code: number): number => {
    while (matched > 0 && part.charCodeAt(matched) !== code) matched = borders[matched] as number;
    return part.charCodeAt(matched) === code ? matched + 1 : 0;
  };
  for (let end = 1; end < part.length; end++) borders[end + 1] = extend(borders[end] as number, part.charCodeAt(end));
  for (let end = 0, matched = 0; end < text.length;) {
    matched = extend(matched, text.charCodeAt(end++));
    if (matched === part.length && visit(end - matched)) return true;
  }
  return false;
}

export function splitText(text: string, separator: string): string[] {
  if (text === '') return [];
  if (separator === '') {
    spend(text.length);
    allocate(text.length * BYTES_PER_PIECE);
    return Array.from(text);
  }
  const pieces = [];
  let start = 0;
  searchText(text, separator, (offset) => {
    if (offset < start) return false;
    pieces.push(text.slice(start, offset));
    start = offset + separator.length;
    return false;
  });
  pieces.push(text.slice(start));
  allocate(pieces.length * BYTES_PER_PIECE);
  return pieces;
}

export function utf8(text: string): Uint8Array {
  spendOnText(text);
  allocate(text.length);
  return new TextEncoder().encode(text);
}

export const fromUtf8 = (bytes: Uint8Array): string => new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes);
