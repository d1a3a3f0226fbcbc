import { type Timing, timesAfter } from '../../../dsl/events/timing.ts';
import { timesSkipped } from '../../events/log-lines.ts';
import type { LogLine } from '../../run-view.ts';

const MOST_COUNTED = 1000;

/** The line for the log, if the schedule has times after `after` and up to `now`. */
export function skippedTimes(
  name: string,
  timing: Timing,
  after: number,
  now: number,
  why: string,
): LogLine | undefined {
  const times = [];
  for (const time of timesAfter(timing, after)) if (time > now || times.push(time) > MOST_COUNTED) break;
  if (times.length === 0) return undefined;
  const isCut = times.length > MOST_COUNTED;
  const [first, last] = [times[0]!, isCut ? now : times.at(-1)!].map((time) => new Date(time).toISOString());
  const count = isCut ? `over ${MOST_COUNTED}` : times.length;
  return timesSkipped(name, count === 1 ? `the time ${first}` : `${count} times, from ${first} to ${last}`, why);
}
