import type { Json } from '../../core/json.ts';
import { raise } from '../runtime/signals.ts';
import { kindOf } from './kinds.ts';
import { toJson } from './to-json.ts';

const MAX_BYTES = 29;
const CLOSERS: Record<string, string> = { '"': '"', '[': ']', '{': '}' };

/** The longest start of `text` that fits in so many bytes of UTF-8. */
function fitting(text: string, bytes: number): string {
  let length = 0;
  for (const character of text) {
    bytes -= character.length > 1 ? 4 : character < '\x80' ? 1 : character < '\u0800' ? 2 : 3;
    if (bytes < 0) break;
    length += character.length;
  }
  return text.slice(0, length);
}

/** A value as jq shows it in an error message: cut short, but with its closing quote or bracket. */
export function brief(value: Json): string {
  const text = toJson(value, MAX_BYTES + 1);
  if (fitting(text, MAX_BYTES) === text) return text;
  const ending = `...${CLOSERS[text.charAt(0)] ?? ''}`;
  return fitting(text, MAX_BYTES - ending.length) + ending;
}

export const describe = (value: Json): string => `${kindOf(value)} (${brief(value)})`;

export function reject(value: Json, complaint: string): never {
  raise(`${describe(value)} ${complaint}`);
}

export function rejectPair(left: Json, right: Json, complaint: string): never {
  raise(`${describe(left)} and ${describe(right)} ${complaint}`);
}
