import type { Json } from '../core/json.ts';
import { type Credential, hintsAtCredential } from './credentials.ts';

export const MASK = '[secret]';

/** A shorter number that equals a secret is more likely an amount, unless its name says otherwise. */
const SHORTEST_MASKED_NUMBER = 8;

/** A letter or digit, or one that is joined on as in `pay_1`, `1.5` and `ann@shop`. */
const TOKEN_BEFORE = /[a-z\d][_.@-]?$/i;
const TOKEN_AFTER = /^[_.@-]?[a-z\d]/i;
/** These end in a letter or digit, but stand for punctuation: `%3D`, `\n`, `\u003d`, and a terminal's colours. */
const ESCAPE_BEFORE = /(%[\da-f]{2}|\\[nrt]|\\u[\da-f]{4}|\[[\d;]*m)$/i;
const LONGEST_ESCAPE = 12;

function isInsideToken(text: string, start: number, end: number): boolean {
  const before = text.slice(Math.max(0, start - LONGEST_ESCAPE), start);
  const after = text.slice(end, end + 2);
  // As in `user:password@host`.
  if (before.endsWith(':') && after.startsWith('@')) return false;
  return (TOKEN_BEFORE.test(before) && !ESCAPE_BEFORE.test(before)) || TOKEN_AFTER.test(after);
}

/** A credential that is not distinctive is masked only where it is a whole token, unless `anywhere` is set. */
export function maskText(text: string, credentials: readonly Credential[], anywhere = false): string {
  const found: [start: number, end: number][] = [];
  for (const { spellings, isDistinctive } of credentials)
    for (const spelling of spellings)
      for (let at = text.indexOf(spelling); at >= 0; at = text.indexOf(spelling, at + 1)) {
        const end = at + spelling.length;
        if (anywhere || isDistinctive || !isInsideToken(text, at, end)) found.push([at, end]);
      }
  if (found.length === 0) return text;

  let masked = '';
  let done = 0;
  for (const [start, end] of found.sort(([one], [other]) => one - other)) {
    // Matches that overlap become one mask.
    if (start >= done) masked += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return masked + text.slice(done);
}

/** A member called `admin` keeps its name although that is someone's password. */
const maskName = (name: string, credentials: readonly Credential[]) =>
  /^([a-z_]{1,23}|\d{1,7})$/i.test(name) ? name : maskText(name, credentials);

/** `name` is that of the nearest member that holds the value. */
export function maskValue(value: Json, credentials: readonly Credential[], name = ''): Json {
  if (typeof value === 'boolean' || value === null) return value;
  if (typeof value === 'string') return maskText(value, credentials);
  if (Array.isArray(value)) return value.map((item) => maskValue(item, credentials, name));
  if (typeof value === 'object')
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [maskName(key, credentials), maskValue(item, credentials, key)]),
    );
  const digits = String(value);
  if (!credentials.some(({ text }) => text === digits)) return value;
  return digits.length >= SHORTEST_MASKED_NUMBER || hintsAtCredential(name) ? MASK : value;
}
