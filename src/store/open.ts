import { EngineError } from '../core/engine-error.ts';
import { isPostgresAddress, type PostgresOptions, type PostgresPool } from './postgres/address.ts';
import type { Store } from './store.ts';

/** Any URL, one that lacks its colon or its scheme, and libpq's `host=… password=…`. A Windows drive is no scheme. */
const LIKE_AN_ADDRESS = /(?<!^\w):\/\/|^\s*postgres(ql)?\/\/|^[^/\\:]{2,}:.*@|(^|[\s;])(host|password|dbname)\s*=/i;

/**
 * Whether `db` is a PostgreSQL address, and not the path of a file. It throws for an address of another kind, or a
 * mistyped one, which would otherwise become a SQLite file with a password in its name.
 */
export function namesPostgres(db: string): boolean {
  if (isPostgresAddress(db)) return true;
  if (db !== '' && !LIKE_AN_ADDRESS.test(db)) return false;
  const scheme = /^\s*([\w+:-]{2,}):\/\//.exec(db)?.[1];
  const given = scheme ? `${scheme}://` : db === '' ? 'empty' : 'an address of another form';
  throw new EngineError('invalid', `the database is the path of a file or a postgres:// address, and not ${given}`);
}

/** Opens the store that `db` names. Without `create`, a database that is not there is an error. */
export async function openStore(
  db: string | PostgresPool | PostgresOptions,
  options: { create: boolean },
): Promise<Store> {
  if (typeof db !== 'string' || namesPostgres(db))
    return (await import('./postgres/index.ts')).openPostgresStore(db, options);
  return (await import('./sqlite/index.ts')).openSqliteStore(db, options);
}
