import { stringifyJson } from './json-text.ts';

/** Text with a time and no offset would mean another moment on each machine. */
const ISO = /^(\d{4}-\d\d-\d\d)(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/;

function parse(text: string): number {
  const day = ISO.exec(text)?.[1] ?? '';
  // `Date.parse` takes the 30th of February for a day in March.
  return new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : NaN;
}

/** Payment providers count in seconds. As milliseconds those are days in 1970, and a sleep would end at once. */
const isInSeconds = (time: number, now: number) => time >= 1e9 && time < now / 100;

/** A Date, ISO 8601 text or milliseconds since 1970, as the last of these. Throws a RangeError that shows the forms. */
export function toTime(date: unknown, now = 0): number {
  // `instanceof` fails across the border of Temporal's sandbox.
  const isDate = Object.prototype.toString.call(date) === '[object Date]';
  const time = typeof date === 'string' ? parse(date) : isDate || typeof date === 'number' ? Number(date) : NaN;
  if (typeof date === 'number' && isInSeconds(date, now))
    throw new RangeError(`${date} looks like seconds since 1970, and a date is in milliseconds: multiply it by 1000`);
  if (Number.isFinite(time)) return time;
  const shown = (isDate || typeof date === 'number' ? String(date) : String(stringifyJson(date))).slice(0, 60);
  throw new RangeError(`${shown} is not a date: write 2031-01-31T09:00:00Z, with Z or an offset, or 2031-01-31`);
}
