// The runs with no owner that wait for a dependency. They are not due until their turn is near.
import type { QueuedRun } from '../rows.ts';
import type { Handlers } from './handlers.ts';
import { all, change, NO_INDEX, type Query, sql, texts, value } from './query.ts';

/** For when a process goes. If no other has the workflow, the queue then shows as stalled, like any run that is due. */
export const wakeQueueHeads = (): Query<number> => change`
  UPDATE runs SET wake_at = 0 WHERE ${NO_INDEX}owner IS NULL AND key IN (
    SELECT run FROM (SELECT run, row_number() OVER (PARTITION BY line, workflow ORDER BY since) AS place FROM lines) AS places
    WHERE place = 1)`;

export const queueReads = {
  queueAfter: (queue: string) => value<string>`SELECT min(line) FROM lines WHERE line > ${queue}`,

  *workflowsInQueue(queue: string): Query<string[]> {
    const workflows: string[] = [];
    for (;;) {
      const last = workflows.at(-1) ?? '';
      const next = yield* value<string>`SELECT min(workflow) FROM lines WHERE line = ${queue} AND workflow > ${last}`;
      if (next === undefined) return workflows;
      workflows.push(next);
    }
  },

  queuedRuns(queue: string, workflow: string, limit: number, among?: string[]) {
    // SQLite goes through the table that is named first.
    const rows = among
      ? sql`runs CROSS JOIN lines WHERE id IN ${texts(among)} AND ${NO_INDEX}runs.workflow = ${workflow}`
      : sql`lines CROSS JOIN runs WHERE lines.workflow = ${workflow}`;
    return all<QueuedRun>`SELECT id, runs.workflow, line AS queue, since FROM ${rows}
      AND key = run AND line = ${queue} AND owner IS NULL ORDER BY since, run LIMIT ${limit}`;
  },
};

export const queueEffects = {
  *queue({ places }, run) {
    for (const { queue, since } of places)
      yield* change`INSERT INTO lines (run, line, workflow, since) SELECT key, ${queue}, workflow, ${since} FROM runs WHERE key = ${run}
        ON CONFLICT (run, line) DO UPDATE SET since = excluded.since`;
  },
} satisfies Partial<Handlers>;
