import { readCause } from '../../causes.ts';
import type { CauseGroup } from '../../run-view.ts';
import type { Database } from '../storage/database.ts';

type Row = Pick<CauseGroup, 'id' | 'workflow' | 'count' | 'blocked' | 'example'> & { since: number };

/** Reads only the index of causes, however many runs there are. */
export function causeGroups(db: Database, failingSince: number, limit: number): CauseGroup[] {
  return db
    .prepare<[number, number], Row>(
      `SELECT groups.*, (SELECT id FROM runs WHERE key = newest) AS example FROM (
        SELECT cause AS id, workflow, count(*) AS count, sum(status = 'blocked') AS blocked, max(key) AS newest,
          min(iif(attention, updated_at, retrying_since)) AS since
        FROM runs INDEXED BY runs_by_cause
        WHERE cause IS NOT NULL AND (attention OR retrying_since <= ?)
        GROUP BY cause, workflow ORDER BY count DESC, newest DESC LIMIT ?
      ) AS groups ORDER BY count DESC, newest DESC`,
    )
    .all(failingSince, limit)
    .map(({ id, workflow, count, blocked, since, example }) => ({
      id,
      ...readCause(id),
      workflow,
      count,
      blocked,
      since: new Date(since).toISOString(),
      example,
    }));
}
