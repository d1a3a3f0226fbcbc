import type { Lifecycle } from '../../core/state.ts';
import type { Agenda } from '../rows.ts';
import { all, type Query, sql, texts } from './query.ts';

interface Item {
  what:
    | 'runs'
    | 'schedule'
    | 'triggers'
    | 'outbox'
    | 'queues'
    | 'backfills'
    | 'crashes'
    | 'command'
    | 'offer'
    | 'limiter'
    | 'sink'
    | 'staged';
  name: string;
  number: number | null;
}

/** Each part reads one end of an index, or a small table, so the cost does not depend on how much is stored. */
export function* agenda(workflows: string[], { canStage = false } = {}): Query<Agenda> {
  const names = texts(workflows);
  const staged = canStage ? sql`UNION ALL SELECT 'staged', '', max(id) FROM staged` : sql``;
  // A schedule with `after` has no stored time: that depends on when its last run ended.
  const rows = yield* all<Item>`
    SELECT 'runs' AS what, value AS name,
      (SELECT min(wake_at) FROM runs WHERE workflow = value AND wake_at IS NOT NULL) AS number FROM ${names} AS names
    UNION ALL SELECT 'schedule', workflow, CASE WHEN timing LIKE '%"after":%' THEN 0 ELSE next_at END
      FROM schedules WHERE workflow IN ${names}
    UNION ALL SELECT 'triggers', value, (SELECT min(event) FROM triggers WHERE workflow = value) FROM ${names} AS names
    UNION ALL SELECT 'outbox', '', min(due_at) FROM outbox
    UNION ALL SELECT 'queues', '', min(run) FROM lines
    UNION ALL SELECT 'backfills', '', min(id) FROM backfills
    UNION ALL SELECT 'crashes', CAST(sum(times + 1) AS text), max(at) FROM workflow_crashes
    UNION ALL SELECT 'command', '', max(id) FROM commands
    UNION ALL SELECT 'offer', '', max(number) FROM offered_runs
    UNION ALL SELECT 'limiter', '', max(version) FROM limiters
    UNION ALL SELECT 'sink', coalesce(lifecycle, ''), 1 FROM sink ${staged}`;
  const itemsOf = (what: Item['what']) =>
    new Map(rows.flatMap((row) => (row.what === what && row.number !== null ? [[row.name, row.number]] : [])));
  const [crashes] = itemsOf('crashes');
  const [lifecycle] = itemsOf('sink').keys();
  return {
    runsDueAt: itemsOf('runs'),
    schedulesDueAt: itemsOf('schedule'),
    triggered: new Set(itemsOf('triggers').keys()),
    outboxDueAt: itemsOf('outbox').get('') ?? Infinity,
    hasQueuedRuns: itemsOf('queues').size > 0,
    hasBackfills: itemsOf('backfills').size > 0,
    crashesVersion: crashes?.join(),
    hasStaged: itemsOf('staged').size > 0,
    lastCommand: itemsOf('command').get('') ?? 0,
    lastOffer: itemsOf('offer').get('') ?? 0,
    lastLimiterChange: itemsOf('limiter').get('') ?? 0,
    sink: lifecycle === undefined ? undefined : { lifecycle: (lifecycle || null) as Lifecycle['level'] | null },
  };
}
