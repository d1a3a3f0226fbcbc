export const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
export const DAY_MS = 86_400_000;

/** Directives that stand for others, as in the C locale. */
const SHORTHANDS = new Map(
  Object.entries({
    c: '%a %b %e %H:%M:%S %Y',
    D: '%m/%d/%y',
    F: '%Y-%m-%d',
    h: '%b',
    r: '%I:%M:%S %p',
    R: '%H:%M',
    T: '%H:%M:%S',
    x: '%m/%d/%y',
    X: '%H:%M:%S',
    n: '\n',
    t: '\t',
  }),
);

export const expandShorthands = (format: string): string =>
  format.replace(/%[EO]?(.)/gs, (directive, letter: string) => SHORTHANDS.get(letter) ?? directive);

/** Months count from 0, and fields out of range carry over. Date.UTC would read the years 0 to 99 as 19xx. */
export function utcDate(year: number, month = 0, day = 1, hours = 0, minutes = 0, seconds = 0): Date {
  const date = new Date(0);
  date.setUTCFullYear(year, month, day);
  date.setUTCHours(hours, minutes, seconds);
  return date;
}

/** From 0. */
export const dayOfYear = (date: Date): number =>
  Math.floor((date.getTime() - utcDate(date.getUTCFullYear()).getTime()) / DAY_MS);

/** jq's broken-down time. */
export function fieldsOf(date: Date, fraction = 0): number[] {
  const day = [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()];
  const time = [date.getUTCHours(), date.getUTCMinutes(), date.getUTCSeconds() + fraction];
  return [...day, ...time, date.getUTCDay(), dayOfYear(date)];
}
