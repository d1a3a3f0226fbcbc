import type { Duration } from '../core/duration.ts';

/** Which events are wanted. Values may be patterns and jq expressions, as in a workflow file. */
interface EventFilter {
  with: { type?: string; [attribute: string]: unknown };
  correlate?: Record<string, { from: string; expect?: string }>;
}

type Events = { one: EventFilter } | { all: EventFilter[] } | { any: EventFilter[]; until?: string | Events };

/**
 * What starts a workflow by itself. `cron`, `every`, `after` and `on` can be combined, and act independently. A run
 * that the clock starts has the input `{}`.
 *
 * ```ts
 * const schedule = { cron: '0 2 * * *', timezone: 'Europe/Paris', overlap: 'wait' } as const;
 * export const payouts = workflow({ schedule }, (run) => run.steps.payOut({ until: run.scheduledAt }));
 * ```
 */
export interface ScheduleOptions {
  /** Five fields, or six with seconds first, or a name such as `@daily`. */
  cron?: string;
  /** The zone of `cron`, such as `Europe/Paris`. Defaults to UTC. */
  timezone?: string;
  /** A run starts at each multiple of this since 1970. It is a whole number of seconds. */
  every?: Duration;
  /**
   * What a time of `cron` or `every` does while their last run is unfinished: start a run all the same (`allow`, the
   * default), start none (`skip`), or start it when the last has ended (`wait`).
   */
  overlap?: 'allow' | 'skip' | 'wait';
  /** A run starts at once, and then this long after each has ended. */
  after?: Duration;
  /** A run starts for each such set of published events, and gets the list of them as its input. */
  on?: Events;
  /** Whether that list has whole events (`envelope`, the default) or their `data`. */
  read?: 'envelope' | 'data';
}
