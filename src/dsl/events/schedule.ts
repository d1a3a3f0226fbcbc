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
  const { every, cron, after, on, read } = site.check(scheduleShape, written);
  if (read && !on) site.at('read').refuse('`read` goes with `on`', true);
  const timing = {
    cron: cron === undefined ? undefined : checkCron(site.at('cron'), cron),
    every: every === undefined ? undefined : checkDuration(site.at('every'), every),
    after: after === undefined ? undefined : checkDuration(site.at('after'), after),
  };
  if (timing.every === 0 || (timing.every ?? 0) % 1000 !== 0)
    site.at('every').refuse('`every` is a whole number of seconds, from 1');
  // The standard's text and examples give a run whole events.
  return { timing, trigger: on && compileTrigger(site.at('on'), on, read ?? 'envelope') };
}
