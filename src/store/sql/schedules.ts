// How far each workflow's schedule has got. Every change names the state that it follows, so it is made once.
import { nextTime, type Timing } from '../../dsl/events/timing.ts';
import type { GroupRow, ScheduleRow, TriggerRow, TriggerSnapshot } from '../rows.ts';
import type { NewSchedule } from '../writes.ts';
import type { Handlers } from './handlers.ts';
import { all, change, numbers, payload, type Query, type Sql, sql, value } from './query.ts';
import { addSelectors } from './subscriptions.ts';

function* schedulesWhere(condition: Sql): Query<ScheduleRow[]> {
  const rows = yield* all<Omit<ScheduleRow, 'timing'> & { timing: string }>`
    SELECT workflow, timing, next_at AS "nextAt", passes FROM schedules WHERE ${condition}`;
  return rows.map((row) => {
    // The source and the last time are stored as members of the timing.
    const { source, lastAt, ...timing } = JSON.parse(row.timing) as Timing & Pick<ScheduleRow, 'source' | 'lastAt'>;
    return { ...row, timing, source, lastAt };
  });
}

function* schedule(workflow: string): Query<ScheduleRow | undefined> {
  return (yield* schedulesWhere(sql`workflow = ${workflow}`))[0];
}

// A group's keys are its hash, or its hash and a slash and more. 0 is the character after the slash.
const correlationGroup = (workflow: string, hash: string) => all<GroupRow>`
  SELECT key, gathered AS stored FROM gatherings
  WHERE workflow = ${workflow} AND key >= ${hash} AND key < ${`${hash}0`} ORDER BY key`;

const isSameRow = (one: GroupRow, other: GroupRow | undefined) =>
  one.key === other?.key && Buffer.from(one.stored).equals(Buffer.from(other.stored));

function* isCurrent({ workflow, events, groups }: TriggerSnapshot): Query<boolean> {
  const waiting =
    yield* value<number>`SELECT count(*) FROM triggers WHERE workflow = ${workflow} AND event IN ${numbers(events)}`;
  if (waiting !== events.length) return false;
  for (const { hash, rows } of groups) {
    const now = yield* correlationGroup(workflow, hash);
    if (now.length !== rows.length || !now.every((row, index) => isSameRow(row, rows[index]))) return false;
  }
  return true;
}

function* setSchedule({ workflow, timing, routes, source, now }: NewSchedule) {
  const before = yield* schedule(workflow);
  const isSame = before && before.timing.cron === timing.cron && before.timing.every === timing.every;
  const nextAt = isSame ? before.nextAt : nextTime(timing, now);
  const stored = JSON.stringify({ ...timing, source, lastAt: before?.lastAt });
  yield* change`INSERT INTO schedules VALUES (${workflow}, ${stored}, ${nextAt}, 0)
    ON CONFLICT (workflow) DO UPDATE SET timing = excluded.timing, next_at = excluded.next_at`;
  yield* addSelectors(routes.map(({ selector }) => selector));
  yield* change`DELETE FROM schedule_routes WHERE workflow = ${workflow}`;
  for (const { key } of routes)
    yield* change`INSERT INTO schedule_routes VALUES (${key}, ${workflow}) ON CONFLICT DO NOTHING`;
  return { before, nextAt };
}

export const scheduleReads = {
  schedule,
  schedules: () => schedulesWhere(sql`true`),
  correlationGroup,
  isCurrent,

  triggers: (workflow: string, after: number, limit: number) => all<TriggerRow>`
    SELECT id, at, identity, events.event AS stored FROM triggers CROSS JOIN events
    WHERE id = triggers.event AND workflow = ${workflow} AND triggers.event > ${after} ORDER BY triggers.event LIMIT ${limit}`,
};

export const scheduleEffects = {
  'set-schedule': setSchedule,

  *'stop-schedule'({ workflow, source }) {
    if (JSON.stringify((yield* schedule(workflow))?.source) !== JSON.stringify(source)) return false;
    yield* setSchedule({ workflow, timing: {}, routes: [], now: 0 });
    return true;
  },

  *'admit-time'({ workflow, at }) {
    const row = yield* schedule(workflow);
    if (row?.nextAt !== at) return false;
    const stored = JSON.stringify({ ...row.timing, source: row.source, lastAt: at });
    yield* change`UPDATE schedules SET timing = ${stored} WHERE workflow = ${workflow}`;
    return true;
  },

  *'advance-schedule'({ workflow, from, to, skips }) {
    if (skips && (yield* schedule(workflow))?.lastAt === from) return false;
    return (yield* change`UPDATE schedules SET next_at = ${to} WHERE workflow = ${workflow} AND next_at = ${from}`) > 0;
  },

  *'count-pass'({ workflow, passes }) {
    yield* change`UPDATE schedules SET passes = passes + 1 WHERE workflow = ${workflow} AND passes = ${passes}`;
  },

  *'consume-triggers'({ snapshot, groups, now }) {
    if (!(yield* isCurrent(snapshot))) return false;
    const { workflow, events } = snapshot;
    yield* change`DELETE FROM triggers WHERE workflow = ${workflow} AND event IN ${numbers(events)}`;
    for (const { key, stored } of groups) {
      yield* change`DELETE FROM gatherings WHERE workflow = ${workflow} AND key = ${key}`;
      if (stored !== undefined)
        yield* change`INSERT INTO gatherings VALUES (${workflow}, ${key}, ${now}, ${payload(stored)})`;
    }
    return true;
  },
} satisfies Partial<Handlers>;
