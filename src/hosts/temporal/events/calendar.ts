import { type CalendarSpec, DAYS_OF_WEEK, MONTHS, type ScheduleSpec } from '@temporalio/client';
import { CronPattern } from 'croner';
import { EngineError } from '../../../core/engine-error.ts';
import { cronOf, type Timing } from '../../../dsl/events/timing.ts';

/** croner marks which weeks of the month a weekday applies in, a bit for each. */
const EVERY_WEEK = 63;

/**
 * Temporal reads a cron expression in its own way: six fields end in a year, and a day of the month and of the week must
 * both fit. So it is given what croner made of it.
 */
function calendarsOf(workflow: string, cron: string): Pick<ScheduleSpec, 'calendars' | 'timezone'> {
  const job = cronOf(cron);
  const pattern = new CronPattern(job.getPattern()!);
  const { lastDayOfMonth, lastWeekday, nearestWeekdays, dayOfWeek: weeks, starDOM, starDOW, useAndLogic } = pattern;
  if (lastDayOfMonth || lastWeekday || nearestWeekdays.includes(1) || weeks.some((bits) => bits % EVERY_WEEK !== 0))
    throw new EngineError(
      'invalid',
      `the cron expression of ${workflow} has L, W or #, which Temporal's Schedules lack`,
    );
  const set = (flags: number[]) => flags.flatMap((flag, index) => (flag ? [index] : []));
  const times = {
    second: set(pattern.second),
    minute: set(pattern.minute),
    hour: set(pattern.hour),
    month: set(pattern.month).map((index) => MONTHS[index]!),
  };
  const days: CalendarSpec[] = [
    { dayOfMonth: set(pattern.day).map((index) => index + 1) },
    { dayOfWeek: set(weeks).map((index) => DAYS_OF_WEEK[index]!) },
  ];
  const alternatives = starDOM || starDOW || useAndLogic ? [{ ...days[0], ...days[1] }] : days;
  return { calendars: alternatives.map((day) => ({ ...times, ...day })), timezone: job.options.timezone };
}

export function specOf(workflow: string, { cron, every }: Timing): ScheduleSpec | undefined {
  if (cron === undefined && every === undefined) return undefined;
  return { ...(cron !== undefined && calendarsOf(workflow, cron)), intervals: every === undefined ? [] : [{ every }] };
}
