import { DAY_MS, MONTHS, WEEKDAYS, dayOfYear, expandShorthands } from './calendar.ts';

type Numeric = [value: number, width: number, padding?: string];

const daysSinceMonday = (date: Date): number => (date.getUTCDay() + 6) % 7;
const twelveHour = (date: Date): number => date.getUTCHours() % 12 || 12;
/** An ISO week belongs to the year of its Thursday. */
const thursdayOf = (date: Date): Date => new Date(date.getTime() + (3 - daysSinceMonday(date)) * DAY_MS);

const DIRECTIVES: Record<string, (date: Date) => Numeric | string | undefined> = {
  a: (date) => WEEKDAYS[date.getUTCDay()]?.slice(0, 3),
  A: (date) => WEEKDAYS[date.getUTCDay()],
  b: (date) => MONTHS[date.getUTCMonth()]?.slice(0, 3),
  B: (date) => MONTHS[date.getUTCMonth()],
  C: (date) => [Math.floor(date.getUTCFullYear() / 100), 2],
  d: (date) => [date.getUTCDate(), 2],
  e: (date) => [date.getUTCDate(), 2, ' '],
  g: (date) => [thursdayOf(date).getUTCFullYear() % 100, 2],
  G: (date) => [thursdayOf(date).getUTCFullYear(), 1],
  H: (date) => [date.getUTCHours(), 2],
  I: (date) => [twelveHour(date), 2],
  j: (date) => [dayOfYear(date) + 1, 3],
  k: (date) => [date.getUTCHours(), 2, ' '],
  l: (date) => [twelveHour(date), 2, ' '],
  m: (date) => [date.getUTCMonth() + 1, 2],
  M: (date) => [date.getUTCMinutes(), 2],
  p: (date) => (date.getUTCHours() < 12 ? 'AM' : 'PM'),
  P: (date) => (date.getUTCHours() < 12 ? 'am' : 'pm'),
  s: (date) => [Math.floor(date.getTime() / 1000), 1],
  S: (date) => [date.getUTCSeconds(), 2],
  u: (date) => [daysSinceMonday(date) + 1, 1],
  U: (date) => [Math.floor((dayOfYear(date) + 7 - date.getUTCDay()) / 7), 2],
  V: (date) => [Math.floor(dayOfYear(thursdayOf(date)) / 7) + 1, 2],
  w: (date) => [date.getUTCDay(), 1],
  W: (date) => [Math.floor((dayOfYear(date) + 7 - daysSinceMonday(date)) / 7), 2],
  y: (date) => [date.getUTCFullYear() % 100, 2],
  Y: (date) => [date.getUTCFullYear(), 1],
  z: () => '+0000',
  Z: () => 'UTC',
  '%': () => '%',
};

const PADDINGS: Record<string, string> = { '-': '', _: ' ', '0': '0' };

/** C's strftime in UTC and the C locale, with GNU's `-`, `_`, `0` and `^` flags. */
export function formatTime(date: Date, format: string): string {
  return expandShorthands(format).replace(/%([-_0^]?)[EO]?(.)/gs, (directive, flag: string, letter: string) => {
    const field = DIRECTIVES[letter]?.(date) ?? directive;
    if (typeof field === 'string') return flag === '^' ? field.toUpperCase() : field;
    const [value, width, padding = '0'] = field;
    return String(value).padStart(width, PADDINGS[flag] ?? padding);
  });
}
