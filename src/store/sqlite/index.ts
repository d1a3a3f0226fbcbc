import { randomUUID } from 'node:crypto';
import { commitOnce, forgetCommits } from '../sql/commit.ts';
import { exists, type Query, value } from '../sql/query.ts';
import { readsThrough, readUpgrade } from '../sql/reads.ts';
import { Fenced, type Store } from '../store.ts';
import type { BatchResult, Commit } from '../writes.ts';
import { BatchWriter } from './batches.ts';
import { Connection } from './connection.ts';
import { type Database, openDatabase, storageError } from './database.ts';
import { Owners } from './owners.ts';

/** SQLite does its work at once, on this thread. Only the answer comes later. */
const answer = <Result>(work: () => Result) => new Promise<Result>((resolve) => resolve(work()));

/** The store on an open database. Closing the store closes the database. */
export function sqliteStore(db: Database): Store {
  const connection = new Connection(db);
  const batches = new BatchWriter(db);
  const owners = new Owners(db, connection);
  const writer = randomUUID();
  let hasCommitted = false;
  let lastVersion = '';

  function* writeBatches(commit: Commit): Query<BatchResult[]> {
    const { owner = null } = commit;
    if (owner !== null && !(yield* exists`SELECT 1 FROM owners WHERE id = ${owner}`))
      throw new Fenced(
        `another process took over this one's runs, since its lock file beside ${db.name} was deleted: restart it`,
      );
    return batches.write(commit.batches, owner);
  }

  /** SQLite's `data_version` changes when another connection commits. Reaping frees runs through this connection. */
  function hasNews(): boolean {
    const before = lastVersion;
    lastVersion = `${connection.read(value<number>`PRAGMA data_version`)} ${owners.reaped}`;
    return lastVersion !== before;
  }

  function close(): void {
    try {
      if (hasCommitted || owners.session) owners.leave(forgetCommits(writer));
    } finally {
      db.close();
    }
  }

  return {
    ...readsThrough((query) => answer(() => connection.read(query()))),
    name: db.name,
    upgrade: connection.read(readUpgrade()),
    hasLeases: false,
    clockSkew: 0,
    // A lock does not lapse.
    watchSession() {},
    get session() {
      return owners.session;
    },
    join: () => answer(() => owners.join()),
    isAlive: (owner) => answer(() => owners.isAlive(owner)),
    reap: () => answer(() => owners.reap()),
    hasNews: () => answer(hasNews),
    close: () => answer(close),
    commit(commit) {
      hasCommitted = true;
      return answer(() => connection.write(commitOnce(writer, commit, writeBatches(commit))));
    },
  };
}

/** Without `create`, a file that is not there is an error. */
export async function openSqliteStore(file: string, options: { create: boolean }): Promise<Store> {
  const db = await openDatabase(file, options);
  try {
    return sqliteStore(db);
  } catch (error) {
    db.close();
    throw storageError(file, error);
  }
}
