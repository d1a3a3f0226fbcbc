import { stringifyJson } from './json-text.ts';
import { isObject } from './json.ts';

export type DurationParts = {
  days?: number;
  hours?: number;
  minutes?: number;
  seconds?: number;
  milliseconds?: number;
};

/** `'250ms'`, `'30s'`, `'10m'`, `'2h'`, `'3d'`, ISO 8601 (`'PT1M30S'`), `{ minutes: 1 }`, or milliseconds. */
export type Duration = string | number | DurationParts;

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** Keeps every deadline a valid date. */
export const LONGEST_DURATION = 100 * 365 * DAY;

const SUFFIXES = new Map(Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 }));
const PARTS = new Map(Object.entries({ days: DAY, hours: HOUR, minutes: MINUTE, seconds: SECOND, milliseconds: 1 }));
const SHORT = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/;
const ISO = /^P(?!$)(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?=\d)(?:#H)?(?:#M)?(?:#S)?)?$/.source;
const ISO_WITH_NUMBERS = new RegExp(ISO.replaceAll('#', String.raw`(\d+(?:\.\d+)?)`));
// A duration has no calendar to count on, so a year is 365 days and a month is 30.
const ISO_UNITS = [365 * DAY, 30 * DAY, 7 * DAY, DAY, HOUR, MINUTE, SECOND];

function measure(value: unknown): number {
  if (typeof value === 'number') return value;
  if (isObject(value)) {
    const parts = Object.entries(value).map(([unit, count]) =>
      typeof count === 'number' && count >= 0 ? count * (PARTS.get(unit) ?? NaN) : NaN,
    );
    return parts.length > 0 ? parts.reduce((sum, part) => sum + part) : NaN;
  }
  if (typeof value !== 'string' || value.length > 100) return NaN;
  const short = SHORT.exec(value.trim());
  if (short) return Number(short[1]) * SUFFIXES.get(short[2]!)!;
  const iso = ISO_WITH_NUMBERS.exec(value.trim());
  return iso ? ISO_UNITS.reduce((sum, unit, index) => sum + Number(iso[index + 1] ?? 0) * unit, 0) : NaN;
}

/** Whether the value is a negative duration: `-5000`, `'-5s'`, `'PT-5S'`, `'-PT5S'` or `{ seconds: -5 }`. */
export function isNegative(value: unknown): boolean {
  const opposite = (part: unknown) => (typeof part === 'number' ? -part : NaN);
  if (typeof value === 'string') return /^\s*(-|PT?-)/.test(value) && measure(value.replace('-', '')) >= 0;
  const mirrored = isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([unit, count]) => [unit, opposite(count)]))
    : opposite(value);
  const milliseconds = measure(mirrored);
  return milliseconds > 0 && milliseconds < Infinity;
}

/** Whole milliseconds, rounded up so that no timer is early. Throws a RangeError that shows the accepted forms. */
export function toMilliseconds(value: unknown): number {
  const milliseconds = measure(value);
  if (milliseconds > LONGEST_DURATION) throw new RangeError('a duration can be at most 100 years');
  // The rounding to a millionth keeps 1.1 s from becoming 1,101 ms.
  if (milliseconds >= 0) return Math.ceil(Number(milliseconds.toFixed(6)));
  const shown = String(stringifyJson(value)).slice(0, 60);
  throw new RangeError(`${shown} is not a duration: write 250ms, 30s, 10m, 2h, 3d, PT30S or { seconds: 30 }`);
}

/** Formats a duration for display, in the largest unit that fits and with at most one decimal. */
export function formatDuration(milliseconds: number): string {
  const [suffix, size] = [...SUFFIXES].find(([, unit]) => milliseconds >= unit) ?? ['ms', 1];
  return `${Number((milliseconds / size).toFixed(1))}${suffix}`;
}
