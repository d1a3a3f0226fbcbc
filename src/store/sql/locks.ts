// The table that the rules of locks work on. Each read goes to one end of an index, however long the queue is.
import { unencoded } from '../../codec/sealer.ts';
import { changeLocks, type LockTable } from '../../core/lock-rules.ts';
import type { Handlers } from './handlers.ts';
import { journalEffects } from './journal.ts';
import { all, change, exists, first, type Query, sql, value } from './query.ts';

/** Stands for the ancestor in the row that has a waiter's place in the whole queue. No run has this id. */
const ANY = '';

const TABLE: {
  [Method in keyof LockTable]: (...given: Parameters<LockTable[Method]>) => Query<ReturnType<LockTable[Method]>>;
} = {
  holder: (name) => value`SELECT run FROM lock_holds WHERE name = ${name} ORDER BY depth DESC LIMIT 1`,

  awaitedBelow: (run) => all`SELECT name, min(at) AS at FROM lock_waits WHERE ancestor = ${run} GROUP BY name`,

  holds: (name, run) => exists`SELECT 1 FROM lock_holds WHERE name = ${name} AND run = ${run}`,

  *addHold(name, { run, from, depth }) {
    yield* change`INSERT INTO lock_holds VALUES (${name}, ${run}, ${from}, ${depth}) ON CONFLICT DO NOTHING`;
  },

  *removeHolds(name, run, from) {
    const only = from === undefined ? sql`` : sql`AND child = ${from}`;
    yield* change`DELETE FROM lock_holds WHERE name = ${name} AND run = ${run} ${only}`;
  },

  waitingSince: (name, run) => value`SELECT at FROM lock_waits WHERE run = ${run} AND name = ${name} LIMIT 1`,

  *addWaiter(name, { run, ancestors, at }) {
    for (const ancestor of [ANY, ...ancestors])
      yield* change`INSERT INTO lock_waits (name, run, ancestor, depth, at)
        VALUES (${name}, ${run}, ${ancestor}, ${ancestors.length}, ${at})`;
  },

  *removeWaiter(name, run) {
    yield* change`DELETE FROM lock_waits WHERE run = ${run} AND name = ${name}`;
  },

  firstWaiter: (name, ancestor = ANY) =>
    first`SELECT run, depth, at FROM lock_waits WHERE ancestor = ${ancestor} AND name = ${name} ORDER BY id LIMIT 1`,
};

export const lockReads = {
  *awaitedHolder(run: string): Query<string | undefined> {
    const name = yield* value<string>`SELECT name FROM lock_waits WHERE run = ${run} LIMIT 1`;
    return name === undefined ? undefined : yield* TABLE.holder(name);
  },
};

export const lockEffects = {
  *'change-locks'({ changes, now }) {
    const rule = changeLocks(changes);
    let next = rule.next();
    while (!next.done)
      next = rule.next(yield* Reflect.apply(TABLE[next.value.method], undefined, next.value.given) as Query<unknown>);
    // An answer holds no user data, so it needs no codec.
    for (const { run, answer } of next.value)
      yield* journalEffects.command({ run, command: unencoded({ ...answer, sentAt: now }) });
    return next.value.map(({ run }) => run);
  },
} satisfies Partial<Handlers>;
