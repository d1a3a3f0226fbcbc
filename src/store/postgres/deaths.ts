// What is kept when an owner's lease runs out. The owner is taken to have died, until it says that it was only cut off.
import { CRASH_REMEMBERED_FOR, type CrashCount, OWNER_DIED, type StoredMark } from '../rows.ts';
import { removeOwner } from '../sql/owners.ts';
import { all, change, first, payload, type Query, type Sql, sql, texts } from '../sql/query.ts';

/** The value of the column `owners.marker`. */
export const markerOf = (mark: StoredMark | undefined): Sql =>
  mark ? sql`${payload(JSON.stringify(mark))}` : sql`NULL`;

/** A row that counts no crash is of use only for a while. */
export const recentCrashCounts = (now: number): Query<CrashCount[]> =>
  all`SELECT subject, place, times, at FROM workflow_crashes WHERE times > 0 OR at >= ${now - CRASH_REMEMBERED_FOR}`;

export function* removeIfDead(owner: string, now: number): Query<void> {
  // The row is locked, so that a renewal either came first or finds it gone.
  const row = yield* first<{ marker: string | null }>`
    SELECT marker FROM owners WHERE id = ${owner} AND lease_until < clock_timestamp() FOR UPDATE`;
  if (!row) return;
  const { alone, together = [] } = JSON.parse(row.marker ?? '{}') as StoredMark;
  yield* change`DELETE FROM workflow_crashes WHERE times = 0 AND at < ${now - CRASH_REMEMBERED_FOR}`;
  yield* removeOwner(owner, now, alone);
  for (const { subjects, place } of [{ subjects: [OWNER_DIED + owner], place: '' }, ...together])
    yield* change`INSERT INTO workflow_crashes SELECT value, ${place}, 0, ${now} FROM ${texts(subjects)} AS subjects
      ON CONFLICT DO NOTHING`;
}

/** For a process whose lease lapsed because it could not reach the database. Another may have removed it by now. */
export function* removeSurvivor(owner: string, now: number): Query<void> {
  yield* removeOwner(owner, now);
  yield* change`DELETE FROM workflow_crashes WHERE subject = ${OWNER_DIED + owner}`;
}
