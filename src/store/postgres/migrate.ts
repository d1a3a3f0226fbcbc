import { EngineError } from '../../core/engine-error.ts';
import { value } from '../sql/query.ts';
import { checkServer } from './check-server.ts';
import type { PostgresDatabase, Queryable } from './database.ts';
import { missingRight, sqlState } from './errors.ts';
import { MIGRATIONS } from './schema.ts';

/** The server's codes for a name that a table, a function or a type has taken. */
const ALREADY_EXISTS = ['42P07', '42723', '42710'];

/** 0 for a schema that has none of Unwind's tables, or does not exist. */
async function formatOf(database: PostgresDatabase, client: Queryable): Promise<number> {
  const { name, schema } = database.settings;
  // Another program may well have a table named `format`, but not beside the second.
  const text = `SELECT FROM pg_tables WHERE schemaname = $1 AND tablename IN ('format', 'undone_keys')`;
  if ((await database.query(client, text, [schema])).rowCount !== 2) return 0;
  const format = (await database.run(client, value<number>`SELECT version FROM format`))!;
  if (format <= MIGRATIONS.length) return format;
  const versions = `its format is ${format}, and this version reads up to ${MIGRATIONS.length}`;
  throw new EngineError(
    'invalid',
    `the database ${name} is from a newer version of Unwind (${versions}), and was left as it is: upgrade Unwind`,
  );
}

/** The functions keep the name under which they were made, so they would write to whatever schema has that name now. */
async function refuseIfRenamed(database: PostgresDatabase, client: Queryable): Promise<void> {
  const { rows } = await database.query(
    client,
    `SELECT substring(path FROM '=(.*), pg_temp$') AS former FROM pg_proc, unnest(proconfig) AS path
     WHERE pronamespace = $1::regnamespace AND proname = 'write_batches' AND path LIKE 'search_path=%'
       AND path != 'search_path=' || quote_ident($2) || ', pg_temp'`,
    [database.schema, database.settings.schema],
  );
  if (rows[0])
    throw new EngineError(
      'invalid',
      `the database ${database.settings.name} cannot be used: its schema was renamed. Name it ${rows[0].former as string} again`,
    );
}

async function applyMigrations(database: PostgresDatabase, client: Queryable): Promise<void> {
  const { schema, settings } = database;
  // Another process may have done it while this one waited for the lock.
  const format = await formatOf(database, client);
  if (format === MIGRATIONS.length) return;
  const [{ encoding, found }] = (
    await database.query(
      client,
      `SELECT current_setting('server_encoding') AS encoding, EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS found`,
      [settings.schema],
    )
  ).rows as [{ encoding: string; found: boolean }];
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII')
    throw new EngineError(
      'invalid',
      `the database ${settings.name} has the encoding ${encoding}, and Unwind needs UTF8`,
    );
  // With IF NOT EXISTS, a role that owns the schema would still need the right to create one.
  if (!found) await database.query(client, `CREATE SCHEMA ${schema}`);
  // `search_path` silently skips a schema that the role may not use, and the tables would be temporary ones.
  const mayUse = await database.query(client, `SELECT WHERE has_schema_privilege($1, 'USAGE')`, [settings.schema]);
  if (mayUse.rowCount === 0) throw missingRight(settings.name, `permission denied for schema ${schema}`);
  const migrations = MIGRATIONS.slice(format).join(';');
  await database.query(
    client,
    `SET LOCAL search_path = ${schema}, pg_temp; ${migrations}; UPDATE format SET version = ${MIGRATIONS.length}`,
  );
}

/** Brings the schema to the newest format, safely when several processes open at once. Gives the format that it had. */
export async function migrate(database: PostgresDatabase, { create }: { create: boolean }): Promise<number> {
  const { name, schema } = database.settings;
  await checkServer(database);
  const format = await database.withRetries((client) => formatOf(database, client));
  if (format > 0) await database.withRetries((client) => refuseIfRenamed(database, client));
  if (format === MIGRATIONS.length) return format;
  if (format === 0 && !create)
    throw new EngineError('not-found', `the database ${name} has no tables of Unwind's in the schema ${schema}`);
  try {
    await database.withRetries((client) => database.transaction(client, () => applyMigrations(database, client)));
  } catch (error) {
    if (!ALREADY_EXISTS.includes(sqlState((error as Error).cause))) throw error;
    throw new EngineError(
      'invalid',
      `${(error as Error).message}. The schema ${schema} is another program's, and was left as it is: name another`,
      { cause: error },
    );
  }
  return format;
}
