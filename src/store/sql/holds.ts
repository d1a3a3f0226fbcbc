// The original database goes on after a backup is taken, so any work that is waiting in the copy may have been done,
// or undone, since. The copy holds all such work back until an operator releases it.
import { type BackupRow, HOLDER } from '../rows.ts';
import type { Handlers } from './handlers.ts';
import { addRow } from './journal.ts';
import { change, first, type Query, sql, type Sql } from './query.ts';

/** When a held event of the outbox is due. */
export const HELD_UNTIL = Number.MAX_SAFE_INTEGER;
/** Put before the workflow's name on held events of a schedule, so that the schedule does not find them. */
const HELD_PREFIX = '\u0001held:';
const IS_HELD = sql`substr(workflow, 1, ${HELD_PREFIX.length}) = ${HELD_PREFIX}`;

/** The tables of the events that wait for schedules, each with the column that tells one workflow's rows apart. */
const SCHEDULE_EVENTS = [
  [sql`triggers`, sql`event`],
  [sql`gatherings`, sql`key`],
] as const;

/** Whether the row has a twin: one with the same `id`, under the workflow name `name`. */
const hasTwin = (table: Sql, id: Sql, name: Sql) =>
  sql`EXISTS (SELECT 1 FROM ${table} AS twin WHERE twin.workflow = ${name} AND twin.${id} = ${table}.${id})`;
const unheldName = (table: Sql) => sql`substr(${table}.workflow, CAST(${HELD_PREFIX.length + 1} AS INTEGER))`;

/** Turns a fresh copy of a database into a backup. */
export function* holdEverything(takenAt: number): Query<void> {
  yield* change`UPDATE runs SET owner = ${HOLDER}, wake_at = NULL, attention = 1
    WHERE status NOT IN ('completed', 'faulted', 'cancelled') OR attention = 1 OR owner IS NOT NULL OR wake_at IS NOT NULL`;
  for (const table of [sql`owners`, sql`commits`, sql`lines`, sql`limiters`, sql`backup`])
    yield* change`DELETE FROM ${table}`;
  yield* change`UPDATE outbox SET due_at = ${HELD_UNTIL}`;
  // The first engine to load a schedule then finds its times new, and counts from that moment.
  yield* change`UPDATE schedules SET timing = '{}', next_at = NULL`;
  for (const [table, id] of SCHEDULE_EVENTS) {
    // A backup of a restored backup may have both. The newer row stands.
    yield* change`DELETE FROM ${table} WHERE ${IS_HELD} AND ${hasTwin(table, id, unheldName(table))}`;
    yield* change`UPDATE ${table} SET workflow = ${HELD_PREFIX} || workflow WHERE NOT ${IS_HELD}`;
  }
  yield* change`INSERT INTO backup VALUES (${takenAt}, NULL)`;
}

export const holdReads = {
  backup: () => first<BackupRow>`
    SELECT taken_at AS "takenAt", restored_at AS "restoredAt",
      (SELECT count(*) FROM outbox WHERE due_at = ${HELD_UNTIL})
      + (SELECT count(*) FROM triggers WHERE ${IS_HELD})
      + (SELECT count(*) FROM gatherings WHERE ${IS_HELD}) AS "heldEvents"
    FROM backup`,
};

export const holdEffects = {
  *'mark-restored'({ at }) {
    yield* change`UPDATE backup SET restored_at = ${at} WHERE restored_at IS NULL`;
  },

  *'release-held-run'({ key, row }) {
    // Without the hold, a run needs attention for any cause but a step that is retrying.
    const released = yield* change`UPDATE runs SET owner = NULL, wake_at = 0,
      attention = CASE WHEN cause IS NULL OR cause LIKE '["retrying"%' THEN 0 ELSE 1 END
      WHERE key = ${key} AND owner = ${HOLDER}`;
    if (released === 1) yield* addRow(key, row);
    return released === 1;
  },

  *'release-held-events'() {
    yield* change`UPDATE outbox SET due_at = 0 WHERE due_at = ${HELD_UNTIL}`;
    for (const [table, id] of SCHEDULE_EVENTS) {
      // Where a schedule has begun a new set of events under the same key, that one stands.
      yield* change`DELETE FROM ${table} WHERE ${IS_HELD} AND ${hasTwin(table, id, unheldName(table))}`;
      yield* change`UPDATE ${table} SET workflow = ${unheldName(table)} WHERE ${IS_HELD}`;
    }
  },
} satisfies Partial<Handlers>;
