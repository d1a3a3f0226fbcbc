// When published events are removed: after their time, or sooner by `prune` if nothing can take them any more.
import { EVENTS_KEPT_FOR } from '../../core/route.ts';
import { TRIGGERS_KEPT_FOR } from '../../dsl/events/trigger.ts';
import { hasHad } from './events.ts';
import type { Handlers } from './handlers.ts';
import { change, column, exists, numbers, type Query, sql, type Sql } from './query.ts';

const EVENTS_IN_A_PAGE = 500;

const IS_ON_ITS_WAY = sql`(EXISTS (SELECT 1 FROM commands WHERE event = events.id)
  OR EXISTS (SELECT 1 FROM triggers WHERE event = events.id))`;

/** A run may still come to wait for an event, if only after a redrive. */
const MAY_GO_ON = sql`status NOT IN ('completed', 'cancelled')`;
const MAY_LISTEN = sql`${MAY_GO_ON} AND definition IS NOT NULL`;
/** TypeScript code may come to match any event, whether or not a selector has indexed it so far. */
const MAY_RECEIVE = sql`${MAY_GO_ON} AND definition IS NULL`;
/** A run that a schedule starts counts as having begun with its event, which the tables do not show. */
const MAY_LISTEN_FROM_TRIGGER = sql`${MAY_LISTEN} AND workflow IN (SELECT workflow FROM schedule_routes)`;

/**
 * Whether a run that fits `condition`, with a key up to `lastKey`, has yet to have the event. The first run that fits is
 * found once for the whole statement, and each event's search begins there. Otherwise every event would scan the runs.
 */
function hasTaker(condition: Sql, lastKey: Sql): Sql {
  const firstKey = sql`(SELECT min(key) FROM runs WHERE ${condition})`;
  return sql`CASE WHEN ${firstKey} <= ${lastKey} THEN (
    SELECT key FROM runs WHERE key BETWEEN ${firstKey} AND ${lastKey} AND ${condition}
    AND NOT ${hasHad(sql`runs.key`, sql`events.identity`)} ORDER BY key LIMIT 1) END IS NOT NULL`;
}

const mayBeEarly = (now: number) => sql`
  at > ${now - EVENTS_KEPT_FOR} AND (${hasTaker(MAY_RECEIVE, sql`last_run`)}
  OR EXISTS (SELECT 1 FROM kept_events WHERE event = events.id) AND (
    EXISTS (SELECT 1 FROM triggers WHERE event < events.id) OR ${hasTaker(MAY_LISTEN, sql`last_run`)}
    OR ${hasTaker(MAY_LISTEN_FROM_TRIGGER, sql`(SELECT max(key) FROM runs)`)}))`;

const needlessAmong = (events: number[], now: number) =>
  column<number>`SELECT id FROM events WHERE id IN ${numbers(events)} AND NOT ${IS_ON_ITS_WAY} AND NOT (${mayBeEarly(now)})`;

const expiredEvents = (now: number) =>
  sql`SELECT id FROM events WHERE at <= ${now - EVENTS_KEPT_FOR} AND NOT ${IS_ON_ITS_WAY}`;
const expiredGroups = (now: number) => sql`FROM gatherings WHERE at <= ${now - TRIGGERS_KEPT_FOR}`;
const expiredTriggers = (now: number) =>
  sql`FROM triggers WHERE event IN (SELECT id FROM events WHERE at <= ${now - TRIGGERS_KEPT_FOR})`;

function* remove(events: number[]): Query<void> {
  yield* change`DELETE FROM kept_events WHERE event IN ${numbers(events)}`;
  yield* change`DELETE FROM taken_events WHERE event IN ${numbers(events)}`;
  yield* change`DELETE FROM events WHERE id IN ${numbers(events)}`;
}

export const retentionReads = {
  *needlessEvents(after: number, now: number): Query<{ events: number[]; next: number | undefined }> {
    const page = yield* column<number>`SELECT id FROM events WHERE id > ${after} ORDER BY id LIMIT ${EVENTS_IN_A_PAGE}`;
    return { events: yield* needlessAmong(page, now), next: page[EVENTS_IN_A_PAGE - 1] };
  },

  hasExpiredEvents: (now: number) =>
    exists`SELECT 1 ${expiredGroups(now)} UNION ALL SELECT 1 ${expiredTriggers(now)} UNION ALL ${expiredEvents(now)}`,
};

export const retentionEffects = {
  *'remove-events'({ events, now }) {
    yield* remove(yield* needlessAmong(events, now));
  },

  *'expire-events'({ now }) {
    yield* change`DELETE ${expiredGroups(now)}`;
    yield* change`DELETE ${expiredTriggers(now)}`;
    yield* remove(yield* column<number>`${expiredEvents(now)} LIMIT ${EVENTS_IN_A_PAGE}`);
  },
} satisfies Partial<Handlers>;
