import { MONTHS, WEEKDAYS, dayOfYear, expandShorthands, fieldsOf, utcDate } from './calendar.ts';

type Field =
  | 'year'
  | 'century'
  | 'shortYear'
  | 'month'
  | 'day'
  | 'yearDay'
  | 'hours'
  | 'twelveHour'
  | 'half'
  | 'minutes'
  | 'seconds'
  | 'ignored';

const NUMBERS: Record<string, [field: Field, least: number, most: number]> = {
  C: ['century', 0, 99],
  d: ['day', 1, 31],
  e: ['day', 1, 31],
  g: ['ignored', 0, 99],
  G: ['ignored', 0, 9999],
  H: ['hours', 0, 23],
  I: ['twelveHour', 1, 12],
  j: ['yearDay', 1, 366],
  k: ['hours', 0, 23],
  l: ['twelveHour', 1, 12],
  m: ['month', 1, 12],
  M: ['minutes', 0, 59],
  S: ['seconds', 0, 61],
  u: ['ignored', 1, 7],
  U: ['ignored', 0, 53],
  V: ['ignored', 0, 53],
  w: ['ignored', 0, 6],
  W: ['ignored', 0, 53],
  y: ['shortYear', 0, 99],
  Y: ['year', 0, 9999],
};

const NAMES: Record<string, [field: Field, names: string[]]> = {
  a: ['ignored', WEEKDAYS],
  A: ['ignored', WEEKDAYS],
  b: ['month', MONTHS],
  B: ['month', MONTHS],
  p: ['half', ['AM', 'PM']],
};

const SPACES = /\s*/y;
/** As in jq, a zone is read but does not move the time. */
const SKIPPED: Record<string, RegExp> = { z: /\s*(?:Z|[+-]\d\d(?::?\d\d)?)/y, Z: /\s*\S*/y, '%': /%/y };

class TimeReader {
  readonly fields: Partial<Record<Field, number>> = {};
  position = 0;
  private readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  /** Reads one directive, or one character, of a format. */
  read(item: string): boolean {
    if (item.trim() === '') return this.take(SPACES) !== undefined;
    if (item.length === 1) return this.text[this.position++] === item;
    const letter = item.slice(-1);
    const [number, name, skipped] = [NUMBERS[letter], NAMES[letter], SKIPPED[letter]];
    if (number) return this.number(...number);
    if (name) return this.name(...name);
    if (skipped) return this.take(skipped) !== undefined;
    return letter === 's' && this.epochSeconds();
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    const taken = pattern.exec(this.text)?.[0];
    this.position += taken?.length ?? 0;
    return taken;
  }

  private number(field: Field, least: number, most: number): boolean {
    this.take(SPACES);
    let digits = '';
    while (digits.length < String(most).length && Number(digits) * 10 <= most) {
      const digit = this.take(/\d/y);
      if (digit === undefined) break;
      digits += digit;
    }
    const value = (this.fields[field] = Number(digits));
    return digits !== '' && value >= least && value <= most;
  }

  private name(field: Field, names: string[]): boolean {
    return names.some((name, position) =>
      [name, name.slice(0, 3)].some((spelling) => {
        const end = this.position + spelling.length;
        if (this.text.slice(this.position, end).toLowerCase() !== spelling.toLowerCase()) return false;
        this.position = end;
        this.fields[field] = position + 1;
        return true;
      }),
    );
  }

  private epochSeconds(): boolean {
    const [year, month = 0, day, hours, minutes, seconds] = fieldsOf(new Date(Number(this.take(/-?\d+/y)) * 1000));
    Object.assign(this.fields, { year, month: month + 1, day, hours, minutes, seconds });
    return !Number.isNaN(year);
  }
}

/** C's strptime in the C locale: the broken-down time, and whatever text is left. */
export function parseTime(text: string, format: string): { time: number[]; rest: string } | undefined {
  const reader = new TimeReader(text);
  const items = expandShorthands(format).match(/%[-_0^]?[EO]?.|./gs) ?? [];
  if (!items.every((item) => reader.read(item))) return undefined;
  const { century, shortYear, yearDay, twelveHour, half = 1, minutes = 0, seconds = 0, ...fields } = reader.fields;
  const year =
    fields.year ?? (century ?? (shortYear !== undefined && shortYear < 69 ? 20 : 19)) * 100 + (shortYear ?? 0);
  const counted = yearDay === undefined ? undefined : utcDate(year, 0, yearDay);
  const month = fields.month === undefined ? (counted?.getUTCMonth() ?? 0) : fields.month - 1;
  const day = fields.day ?? counted?.getUTCDate() ?? 0;
  const hours = twelveHour === undefined ? (fields.hours ?? 0) : (twelveHour % 12) + (half - 1) * 12;
  const date = utcDate(year, month, day);
  const time = [year, month, day, hours, minutes, seconds, date.getUTCDay(), dayOfYear(date)];
  return { time, rest: text.slice(reader.position) };
}
