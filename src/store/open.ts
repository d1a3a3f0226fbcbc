import { EngineError } from '../core/engine-error.ts';
import { isPostgresAddress, type PostgresOptions, type PostgresPool } from './postgres/address.ts';
import type { Store } from './store.ts';

/** Opens the store that `db` names. Without `create`, a database that is not there is an error. */
export async function openStore(
  db: string | PostgresPool | PostgresOptions,
  options: { create: boolean },
): Promise<Store> {
  if (typeof db !== 'string' || isPostgresAddress(db))
    return (await import('./postgres/index.ts')).openPostgresStore(db, options);
  // An address of another kind, or a misspelt one, would make a SQLite file in a folder of that name.
  const scheme = /^\s*([\w+:-]{2,}):\/\//.exec(db)?.[1];
  if (db === '' || scheme !== undefined)
    throw new EngineError(
      'invalid',
      `the database is the path of a file or a postgres:// address${scheme ? `, and not ${scheme}://` : ''}`,
    );
  return (await import('./sqlite/index.ts')).openSqliteStore(db, options);
}
