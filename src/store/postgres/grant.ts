import { EngineError } from '../../core/engine-error.ts';
import type { PostgresDatabase, Queryable } from './database.ts';
import { SCHEMA_OBJECTS } from './schema.ts';

/** The schema may hold the application's objects too, so each of Unwind's is named. */
const GRANTS = `
  WITH tables AS (SELECT * FROM pg_class WHERE relnamespace = $1::regnamespace AND relkind = 'r' AND relname = ANY ($2))
  SELECT CASE relname WHEN 'format' THEN 'SELECT' ELSE 'SELECT, INSERT, UPDATE, DELETE' END AS rights,
    'TABLE ' || oid::regclass AS object, relowner AS owner FROM tables
  UNION ALL
  SELECT 'USAGE, UPDATE', 'SEQUENCE ' || oid::regclass, relowner FROM pg_class
  WHERE relkind = 'S' AND oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjid IN (SELECT oid FROM tables))
  UNION ALL
  SELECT 'EXECUTE', 'FUNCTION ' || oid::regprocedure, proowner FROM pg_proc WHERE pronamespace = $1::regnamespace AND proname = ANY ($2)`;

async function grantTo(database: PostgresDatabase, client: Queryable, role: string): Promise<void> {
  const { schema, settings } = database;
  const ask = async <Row>(text: string, ...values: unknown[]) =>
    (await database.query(client, text, values)).rows as Row[];
  const refusal = (reason: string) =>
    new EngineError('invalid', `cannot grant rights on ${settings.name} to ${JSON.stringify(role)}: ${reason}`);

  const [found] = await ask<{ name: string }>(
    'SELECT quote_ident(rolname) AS name FROM pg_roles WHERE rolname = $1',
    role,
  );
  if (!found) throw refusal('there is no such role');
  const grants = await ask<{ text: string; mayGrant: boolean }>(
    `SELECT rights || ' ON ' || object AS text, pg_has_role(owner, 'USAGE') AS "mayGrant" FROM (${GRANTS}) AS grants`,
    schema,
    SCHEMA_OBJECTS,
  );
  // PostgreSQL only warns when a role grants what it may not.
  if (!grants.every(({ mayGrant }) => mayGrant)) throw refusal("connect as the role that owns Unwind's tables");
  for (const text of [`USAGE ON SCHEMA ${schema}`, ...grants.map(({ text }) => text)])
    await ask(`GRANT ${text} TO ${found.name}`);
  if ((await ask(`SELECT WHERE has_schema_privilege($1, $2, 'USAGE')`, role, settings.schema)).length === 0)
    throw refusal(`the owner of the schema ${schema} must first grant it USAGE`);
}

/** Gives the roles all that an engine needs, and no right to create or drop anything. */
export const grant = (database: PostgresDatabase, roles: string[]): Promise<void> =>
  database.withRetries((client) =>
    database.transaction(client, async () => {
      for (const role of roles) await grantTo(database, client, role);
    }),
  );
