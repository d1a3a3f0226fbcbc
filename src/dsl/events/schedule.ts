import { z } from 'zod';
import { Failure, messageOf } from '../../core/failure.ts';
import type { Json } from '../../core/json.ts';
import { noteShortDurations } from '../compile/expression.ts';
import { duration, durationIn, fields, map, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { expressionIn } from '../read/expression-text.ts';
import { type Read, readShape, Strategy } from './strategy.ts';
import { nextTime, type Timing } from './timing.ts';
import { Trigger } from './trigger.ts';

export const scheduleShape = z.lazy(() =>
  fields({
    every: duration.optional(),
    cron: text.optional(),
    timezone: text.optional(),
    overlap: z.enum(['allow', 'skip', 'wait']).optional(),
    after: duration.optional(),
    on: map.optional(),
    read: readShape.optional(),
  }),
);

/** What starts a workflow automatically. The timing and the trigger work independently. */
export interface Schedule {
  timing: Timing;
  trigger?: Trigger;
}

function checkCron(site: Site, cron: string): string {
  let next;
  try {
    next = nextTime({ cron }, 0);
  } catch (error) {
    site.refuse(`this is not a cron expression such as "0 9 * * 1-5": ${messageOf(error).replace(/^Cron\w*: /, '')}`);
  }
  return next === null ? site.refuse('this cron expression names no time that exists') : cron;
}

/** Temporal's server knows a zone only by its exact name, so offsets are refused and the case is corrected. */
function checkTimezone(site: Site, written: string, cron: string | undefined): string {
  if (cron === undefined)
    site.refuse('`timezone` goes with `cron`: `every` and `after` count the time that passes', true);
  if (cron.includes('CRON_TZ=')) site.refuse('the zone is given twice: take CRON_TZ out of `cron`', true);
  let known = '';
  try {
    known = new Intl.DateTimeFormat('en', { timeZone: written }).resolvedOptions().timeZone;
  } catch {
    // It is refused below.
  }
  if (!/^[A-Z]/.test(known))
    site.refuse(`${JSON.stringify(written)} is not the name of a time zone, such as Europe/Paris`);
  // Another name for the zone, such as Asia/Calcutta for Asia/Kolkata, may be one that the server lacks.
  return known.toLowerCase() !== written.toLowerCase() && /^[A-Z]/.test(written) ? written : known;
}

function checkDuration(site: Site, written: Json): number {
  if (typeof written === 'string' && expressionIn(written) !== undefined)
    site.refuse('a schedule has no data for an expression to read: write the duration');
  noteShortDurations(site, written);
  return durationIn(written);
}

function compileTrigger(site: Site, written: unknown, read: Read): Trigger {
  const strategy = new Strategy(site.within({ variables: ['runtime'] }), written);
  try {
    return new Trigger(strategy, read, site.file.settings);
  } catch (error) {
    if (error instanceof Failure) site.refuse(error.message);
    throw error;
  }
}

export function compileSchedule(site: Site, written: unknown): Schedule {
  const checked = site.check(scheduleShape, written);
  const { every, cron, timezone, overlap, after, on, read } = checked;
  site.additions(checked, 'timezone', 'overlap');
  if (overlap && cron === undefined && every === undefined)
    site.at('overlap').refuse('`overlap` goes with `cron` or `every`', true);
  const zone = timezone === undefined ? '' : `CRON_TZ=${checkTimezone(site.at('timezone'), timezone, cron)} `;
  if (read && !on) site.at('read').refuse('`read` goes with `on`', true);
  const timing = {
    cron: cron === undefined ? undefined : checkCron(site.at('cron'), zone + cron),
    every: every === undefined ? undefined : checkDuration(site.at('every'), every),
    after: after === undefined ? undefined : checkDuration(site.at('after'), after),
    overlap: overlap === 'allow' ? undefined : overlap,
  };
  if (timing.every === 0 || (timing.every ?? 0) % 1000 !== 0)
    site.at('every').refuse('`every` is a whole number of seconds, from 1');
  // The standard's text and examples give a run whole events.
  return { timing, trigger: on && compileTrigger(site.at('on'), on, read ?? 'envelope') };
}
