// What follows from the end of an owner. How an owner is known to be dead is up to each database.
import { ANY_WORKFLOW, type CrashCount, type CrashMark } from '../rows.ts';
import type { Handlers } from './handlers.ts';
import { freeSlotsOf } from './limiters.ts';
import { all, change, type Query } from './query.ts';
import { wakeQueueHeads } from './queues.ts';

/** Long enough for any process that is still repeating a commit to have had its answer. */
const COMMITS_KEPT_FOR = 7 * 24 * 3_600_000;

/** Frees the owner's runs and slots. `mark` is given if it died inside workflow code. */
export function* removeOwner(owner: string, now: number, mark?: CrashMark): Query<void> {
  const isFirstToNotice = (yield* change`DELETE FROM owners WHERE id = ${owner}`) === 1;
  yield* change`UPDATE runs SET owner = NULL, wake_at = 0 WHERE owner = ${owner}`;
  yield* wakeQueueHeads();
  yield* freeSlotsOf(owner, now);
  yield* change`DELETE FROM commits WHERE at < ${now - COMMITS_KEPT_FOR}`;
  if (!mark || !isFirstToNotice) return;
  for (const subject of [ANY_WORKFLOW, ...mark.subjects])
    yield* change`INSERT INTO workflow_crashes VALUES (${subject}, ${mark.place}, 1, ${now})
      ON CONFLICT (subject) DO UPDATE SET times = workflow_crashes.times + 1, place = excluded.place, at = excluded.at`;
}

export const crashReads = {
  crashCounts: () => all<CrashCount>`SELECT subject, place, times, at FROM workflow_crashes`,
};

export const crashEffects = {
  *'forget-crashes'({ prefixes }) {
    for (const prefix of prefixes)
      yield* change`DELETE FROM workflow_crashes WHERE substr(subject, 1, ${prefix.length}) = ${prefix}`;
  },
} satisfies Partial<Handlers>;
