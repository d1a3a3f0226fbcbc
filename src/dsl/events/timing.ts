import { CronSchedule } from './cron.ts';

/** When a workflow starts by the clock. Durations are in milliseconds. */
export type Timing = {
  cron?: string;
  every?: number;
  after?: number;
  /** What a time of `cron` or `every` does while their last run is unfinished. Absent if it starts a run all the same. */
  overlap?: 'skip' | 'wait';
};

/** The times after `time` that `cron` and `every` give. `every` counts from 1970, as Temporal does. */
export function* timesAfter({ cron, every }: Timing, time: number): Generator<number, undefined> {
  const schedule = cron === undefined ? undefined : new CronSchedule(cron);
  let byCron = -Infinity;
  for (;;) {
    if (byCron <= time) byCron = schedule?.next(time) ?? Infinity;
    time = Math.min(byCron, every === undefined ? Infinity : (Math.floor(time / every) + 1) * every);
    if (time === Infinity) return;
    yield time;
  }
}

export const nextTime = (timing: Timing, time: number): number | null => timesAfter(timing, time).next().value ?? null;
