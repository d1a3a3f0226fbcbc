import { type CalendarSpec, DAYS_OF_WEEK, MONTHS, type ScheduleSpec } from '@temporalio/client';
import type { CronPattern } from 'croner';
import { EngineError } from '../../../core/engine-error.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { CronSchedule, DAY, type Span } from '../../../dsl/events/cron.ts';
import type { Timing } from '../../../dsl/events/timing.ts';

/** croner marks which weeks of the month a weekday applies in, a bit for each. */
const EVERY_WEEK = 63;
const MINUTE = 60_000;

/** How many years after this one are written out, for a zone whose clocks change. Workers extend it each year. */
const YEARS_AHEAD = 5;

const setIn = (flags: number[]) => flags.flatMap((flag, index) => (flag ? [index] : []));

/** Groups items that `keyOf` gives equal values for. */
function groupsOf<Item>(items: readonly Item[], keyOf: (item: Item) => unknown): [Item, ...Item[]][] {
  const groups = new Map<string, [Item, ...Item[]]>();
  for (const item of items) {
    const key = stringifyJson(keyOf(item));
    if (groups.has(key)) groups.get(key)!.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}

type Fields = Record<string, number[]>;

/** The same times in fewer calendars: those that differ only in one field become one, for each field in turn. */
const merged = (calendars: Fields[], names: string[]): Fields[] =>
  names.reduce(
    (all, name) =>
      groupsOf(all, (one) => ({ ...one, [name]: null })).map((group) => ({
        ...group[0],
        [name]: group.flatMap((one) => one[name]!),
      })),
    calendars,
  );

/**
 * Temporal reads a cron expression in its own way: six fields end in a year, and the day of the month and the day of
 * the week must both match. So Temporal is given the fields that croner parsed.
 */
function calendarsInZone(fields: CronPattern): CalendarSpec[] {
  const times = {
    second: setIn(fields.second),
    minute: setIn(fields.minute),
    hour: setIn(fields.hour),
    month: setIn(fields.month).map((index) => MONTHS[index]!),
  };
  const days: CalendarSpec[] = [
    { dayOfMonth: setIn(fields.day).map((index) => index + 1) },
    { dayOfWeek: setIn(fields.dayOfWeek).map((index) => DAYS_OF_WEEK[index]!) },
  ];
  const alternatives = fields.starDOM || fields.starDOW || fields.useAndLogic ? [{ ...days[0], ...days[1] }] : days;
  return alternatives.map((day) => ({ ...times, ...day }));
}

/** A span, cut where the zone's date changes, without the parts on dates that the expression does not name. */
function onNamedDates(schedule: CronSchedule, { from, to, offset }: Span) {
  const midnight = Math.floor((from + offset) / DAY) * DAY;
  return [midnight, midnight + DAY]
    .map((start) => ({ start, from: Math.max(from, start - offset), to: Math.min(to, start + DAY - offset), offset }))
    .filter((part) => part.from < part.to && (schedule.nextReading(part.start - 1) ?? Infinity) < part.start + DAY);
}

function dateOf(time: number): Fields {
  const date = new Date(time);
  return { year: [date.getUTCFullYear()], month: [date.getUTCMonth()], dayOfMonth: [date.getUTCDate()] };
}

function timeOfDay(time: number): Fields {
  const date = new Date(time);
  return { hour: [date.getUTCHours()], minute: [date.getUTCMinutes()] };
}

/**
 * In a time zone, Temporal drops a time that the clocks skip, and may fire twice for a time that they repeat. UTC has
 * neither.
 */
function calendarsInUtc(schedule: CronSchedule, spans: Span[]): CalendarSpec[] {
  const { hour, minute, second } = schedule.fields;
  const parts = spans.flatMap((span) => onNamedDates(schedule, span));
  const regular = groupsOf(parts, ({ from, to, offset }) => [from % DAY, to - from, offset]).flatMap((alike) => {
    const [{ from, to, offset }] = alike;
    const times = [];
    for (let time = from; time < to; time += MINUTE) {
      const reading = new Date(time + offset);
      if (hour[reading.getUTCHours()] && minute[reading.getUTCMinutes()]) times.push(timeOfDay(time));
    }
    const dates = merged(
      alike.map((part) => dateOf(part.from)),
      ['dayOfMonth', 'month', 'year'],
    );
    return merged(times, ['minute', 'hour']).flatMap((time) =>
      dates.map((date): Fields => ({ ...date, ...time, second: setIn(second) })),
    );
  });
  const jumps = spans
    .filter(({ firesAtStart }) => firesAtStart)
    .map(({ from }): Fields => ({ ...dateOf(from), ...timeOfDay(from), second: [0] }));
  return [...regular, ...jumps].map((one) => ({ ...one, month: one.month!.map((index) => MONTHS[index]!) }));
}

function calendarsOf(workflow: string, cron: string, year: number): Pick<ScheduleSpec, 'calendars' | 'timezone'> {
  const schedule = new CronSchedule(cron);
  const { lastDayOfMonth, lastWeekday, nearestWeekdays, dayOfWeek: weeks } = schedule.fields;
  if (lastDayOfMonth || lastWeekday || nearestWeekdays.includes(1) || weeks.some((bits) => bits % EVERY_WEEK !== 0))
    throw new EngineError(
      'invalid',
      `the cron expression of ${workflow} has L, W or #, which Temporal's Schedules lack`,
    );
  const spans = [];
  // From the day before, so that an update as the year turns drops no time that is just due.
  for (const span of schedule.spans(Date.UTC(year) - DAY)) {
    if (span.from >= Date.UTC(year + YEARS_AHEAD + 1)) break;
    spans.push(span);
  }
  return new Set(spans.map(({ offset }) => offset)).size === 1
    ? { calendars: calendarsInZone(schedule.fields), timezone: schedule.timezone }
    : { calendars: calendarsInUtc(schedule, spans), timezone: 'UTC' };
}

/** `year` is the current one. */
export function specOf(workflow: string, { cron, every }: Timing, year: number): ScheduleSpec | undefined {
  if (cron === undefined && every === undefined) return undefined;
  const intervals = every === undefined ? [] : [{ every }];
  return { ...(cron !== undefined && calendarsOf(workflow, cron, year)), intervals };
}
