import { Cron } from 'croner';

/** When a workflow starts by the clock. Durations are in milliseconds. */
export type Timing = { cron?: string; every?: number; after?: number };

/** Reads `0 9 * * 1-5`, which is in UTC, or `CRON_TZ=Europe/Paris 0 9 * * 1-5`. It throws on anything else. */
export function cronOf(written: string): Cron {
  const [, timezone = 'UTC', pattern = ''] = /^\s*(?:CRON_TZ=(\S+)\s+)?(.*?)\s*$/s.exec(written)!;
  // The library would take it for a date.
  if (pattern.includes(':')) throw new RangeError('it has a colon');
  new Intl.DateTimeFormat('en', { timeZone: timezone });
  return new Cron(pattern, { timezone, mode: '5-or-6-parts' });
}

/** The first time after `time` that `cron` or `every` gives. `every` counts from 1970, as Temporal does. */
export function nextTime({ cron, every }: Timing, time: number): number | null {
  const times = [
    cron === undefined ? undefined : cronOf(cron).nextRun(new Date(time))?.getTime(),
    every === undefined ? undefined : (Math.floor(time / every) + 1) * every,
  ].filter((next) => next !== undefined);
  return times.length > 0 ? Math.min(...times) : null;
}
