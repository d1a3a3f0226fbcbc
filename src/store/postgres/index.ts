import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Pool } from 'pg';
import { EngineError } from '../../core/engine-error.ts';
import { optionalPeer } from '../../steps/optional-peer.ts';
import type { StoredRun } from '../rows.ts';
import { agenda } from '../sql/agenda.ts';
import { forgetCommits } from '../sql/commit.ts';
import { value } from '../sql/query.ts';
import { readsThrough, readUpgrade } from '../sql/reads.ts';
import { Fenced, type Store } from '../store.ts';
import type { Commit, CommitResult } from '../writes.ts';
import { type PostgresOptions, type PostgresPool, type PostgresSettings, settingsOf } from './address.ts';
import { CONNECT_TIMEOUT } from './check-server.ts';
import { commitOn } from './commit.ts';
import { PostgresDatabase } from './database.ts';
import { recentCrashCounts } from './deaths.ts';
import { grant } from './grant.ts';
import { migrate } from './migrate.ts';
import { OwnConnection } from './own-connection.ts';
import { PostgresOwners } from './owners.ts';
import { transactionsOn } from './transactions.ts';
import { MIGRATIONS } from './schema.ts';
import { Watchdog } from './watchdog.ts';

const loadPg = optionalPeer({
  neededBy: 'PostgreSQL',
  install: 'pg@8',
  load: (explain) => import('pg').catch(explain),
});

/** How long a process goes without looking for news, with hints and without. */
const POLL_WHEN_LISTENING = 2000;
const POLL_WHEN_DEAF = 250;
/** A busy process sends no more than one hint in this time. */
const HINT_EVERY = 25;
const MOST_IDS_IN_A_LOOKUP = 1000;

/** Connects, and gives the way to disconnect. The application's own pool stays open. */
export async function connectPostgres(
  settings: PostgresSettings,
): Promise<{ database: PostgresDatabase; end: () => Promise<void> }> {
  const { source } = settings;
  const pool =
    typeof source === 'string'
      ? new (await loadPg()).default.Pool({
          connectionString: source,
          connectionTimeoutMillis: CONNECT_TIMEOUT,
          keepAlive: true,
          allowExitOnIdle: true,
          fallback_application_name: 'unwind',
        })
      : (source as Pool);
  if (pool.options.max < 2)
    throw new EngineError(
      'invalid',
      'the pool needs a `max` of 2 or more, since Unwind keeps one connection for its lease',
    );
  // pg throws the error of an idle connection if nobody listens. The pool has dropped that connection by then.
  const ignore = () => {};
  pool.on('error', ignore);
  const end = async () => (typeof source === 'string' ? pool.end() : void pool.off('error', ignore));
  return { database: new PostgresDatabase(pool, settings), end };
}

/** Creates or upgrades the tables ahead of any engine, and lets the roles use them. Gives the formats before and after. */
export async function migratePostgres(
  address: string,
  roles: string[],
): Promise<{ name: string; from: number; to: number }> {
  const { database, end } = await connectPostgres(settingsOf(address));
  try {
    const from = await migrate(database, { create: true });
    if (roles.length > 0) await grant(database, roles);
    return { name: database.settings.name, from, to: MIGRATIONS.length };
  } finally {
    await end();
  }
}

/** Without `create`, a schema that has no tables is an error. */
export async function openPostgresStore(
  db: string | PostgresPool | PostgresOptions,
  options: { create: boolean },
): Promise<Store> {
  const { database, end } = await connectPostgres(settingsOf(db));
  try {
    await migrate(database, options);
    const copying = await database.read(() => value<string>`SELECT file FROM copied_from WHERE NOT is_finished`);
    if (copying !== undefined)
      throw new EngineError(
        'unavailable',
        `the copy of ${copying} into the database ${database.settings.name} is not finished: wait for \`unwind copy\`, or run it again`,
      );
    const upgrade = await database.read(readUpgrade);
    const isolation = await database.read(() => value<string>`SELECT current_setting('default_transaction_isolation')`);
    return postgresStore(database, { upgrade, isReadCommitted: isolation === 'read committed', end });
  } catch (error) {
    await end();
    throw error;
  }
}

function postgresStore(
  database: PostgresDatabase,
  { upgrade, isReadCommitted, end }: { upgrade: Store['upgrade']; isReadCommitted: boolean; end: () => Promise<void> },
): Store {
  const { name, lease } = database.settings;
  const writer = randomUUID();
  let polledAt = -Infinity;
  let hintTimer: NodeJS.Timeout | undefined;
  let hasCommitted = false;
  const noteNews = () => void (polledAt = -Infinity);
  const connection = new OwnConnection(database, writer, lease / 3, noteNews);
  const watchdog = new Watchdog(database, connection);
  const owners = new PostgresOwners(database, connection, () => (noteNews(), hintSoon()));
  const reads = readsThrough((query) => database.read(query));
  const findRun = batched(MOST_IDS_IN_A_LOOKUP, reads.findRuns);

  /** A hint goes outside the commit, since NOTIFY would make the commits of all processes wait for each other's disk. */
  function hintSoon(): void {
    hintTimer ??= setTimeout(() => ((hintTimer = undefined), void connection.sendHint()), HINT_EVERY);
  }

  async function commit(given: Commit): Promise<CommitResult> {
    hasCommitted = true;
    try {
      const result = await commitOn(database, writer, given, isReadCommitted);
      if (given.effects.length > 0 || given.batches.some(({ effects, release }) => effects ?? release)) hintSoon();
      return result;
    } catch (error) {
      if (error instanceof Fenced) owners.fence(given.owner);
      throw error;
    }
  }

  function hasNews(): Promise<boolean> {
    const isDue = performance.now() - polledAt >= (connection.isListening ? POLL_WHEN_LISTENING : POLL_WHEN_DEAF);
    if (isDue) polledAt = performance.now();
    return Promise.resolve(isDue);
  }

  async function close(): Promise<void> {
    watchdog.beginClosing();
    try {
      const wasOwner = await owners.leave();
      if (wasOwner || hintTimer) await connection.sendHint();
      if (hasCommitted) await database.read(() => forgetCommits(writer));
    } catch (error) {
      // The lease runs out, and then another process frees the runs.
      if (!(error instanceof EngineError)) throw error;
    } finally {
      clearTimeout(hintTimer);
      await connection.close();
      watchdog.stop();
      await end();
    }
  }

  return {
    ...reads,
    name,
    upgrade,
    hasLeases: true,
    get session() {
      return owners.session;
    },
    get clockSkew() {
      return owners.clockSkew;
    },
    transactions: transactionsOn(database, connection),
    agenda: (workflows) => database.read(() => agenda(workflows, { canStage: true })),
    findRun,
    hasRun: async (id) => (await findRun(id)) !== undefined,
    crashCounts: shared(() => database.read(() => recentCrashCounts(Date.now() + owners.clockSkew))),
    join: () => owners.join(),
    watchSession: (onEnd) => owners.watchSession(onEnd),
    isAlive: (owner) => owners.isAlive(owner),
    reap: () => owners.reap(),
    commit,
    hasNews,
    beginClosing: () => watchdog.beginClosing(),
    close,
  };
}

/** Those who ask in one turn of the event loop share a query, which begins after they have all asked. */
function shared<Result>(read: () => Promise<Result>): () => Promise<Result> {
  let next: Promise<Result> | undefined;
  return () => (next ??= nextTurn().then(() => ((next = undefined), read())));
}

/** Looks up the ids that are asked for together in one query, since a query costs far more than a row. */
function batched(most: number, findRuns: (ids: string[]) => Promise<StoredRun[]>): Store['findRun'] {
  let next: { ids: string[]; found: Promise<Map<string, StoredRun>> } | undefined;
  return async (id) => {
    if (!next || next.ids.length === most) {
      const ids: string[] = [];
      const found = nextTurn().then(async () => {
        if (next?.ids === ids) next = undefined;
        return new Map((await findRuns(ids)).map((run) => [run.id, run]));
      });
      next = { ids, found };
    }
    next.ids.push(id);
    return (await next.found).get(id);
  };
}
