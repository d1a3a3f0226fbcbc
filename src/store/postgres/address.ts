import { type Duration, toMilliseconds } from '../../core/duration.ts';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { nearest, suggestion } from '../../core/suggest.ts';

/** A `Pool` of the package `pg`. Its type is spelt out, so that users of SQLite need not install pg's types. */
export interface PostgresPool {
  connect(): Promise<unknown>;
  readonly totalCount: number;
}

/** The application's own pool, with the settings that an address has as parameters. */
export interface PostgresOptions {
  pool: PostgresPool;
  /** Defaults to `unwind`. */
  schema?: string;
  /** How long a process may be silent before the others take its runs. Defaults to 10 s. */
  lease?: Duration;
}

export interface PostgresSettings {
  /** The application's pool, or an address for pg. */
  source: PostgresPool | string;
  schema: string;
  lease: number;
  /** For messages. It holds no password. */
  name: string;
}

const PARAMETERS = ['schema', 'lease'];
const OPTIONS = ['pool', ...PARAMETERS];
const DEFAULT_SCHEMA = 'unwind';
const DEFAULT_LEASE = '10s';
const SHORTEST_LEASE = 500;
/** PostgreSQL silently cuts longer names, so two could name one schema. */
const MOST_NAME_BYTES = 63;

export const isPostgresAddress = (db: string): boolean => /^\s*postgres(ql)?:/i.test(db);

const invalid = (message: string) => new EngineError('invalid', message);

function parse(address: string): URL {
  // An address of a Unix socket may have a user and no host, which URL refuses. pg prefers the parameter to the host.
  const text = /[?&]host=/.test(address) ? address.replace(/^([^/?]*\/\/[^/?]*@)(?=\/)/, '$1localhost') : address;
  const url = /^\s*\w+:\/\//.test(text) ? URL.parse(text) : null;
  // After a raw / or ? in a password, the rest of it passes for the path or the query, where it would be shown.
  if (url && url.hash === '' && !(url.pathname || url.search).includes('@')) return url;
  // The text is not quoted in the error, since it may hold a password.
  throw invalid(
    'the PostgreSQL address is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE. Percent-encode characters such as / ? # and @ in the password',
  );
}

/** The address as it can be shown, or pasted into a command that has the password in PGPASSWORD. */
export function withoutPassword(address: string): string {
  const url = parse(address);
  url.password = '';
  for (const name of [...url.searchParams.keys()])
    if (/pass(word|wd|phrase)?$|^pwd$/i.test(name)) url.searchParams.delete(name);
  return url.href;
}

function checked(schema: unknown = DEFAULT_SCHEMA, lease: Duration = DEFAULT_LEASE) {
  if (typeof schema !== 'string' || !/^[\p{L}\p{N}_-]+$/u.test(schema) || Buffer.byteLength(schema) > MOST_NAME_BYTES)
    throw invalid(`the name of a schema has letters, digits, _ and -, and 1 to ${MOST_NAME_BYTES} bytes`);
  let milliseconds;
  try {
    milliseconds = toMilliseconds(lease);
  } catch (error) {
    throw invalid(`\`lease\`: ${messageOf(error)}`);
  }
  if (milliseconds < SHORTEST_LEASE) throw invalid(`\`lease\` is at least ${SHORTEST_LEASE}ms`);
  return { schema, lease: milliseconds };
}

export const isPool = (value: unknown): value is PostgresPool =>
  typeof (value as PostgresPool | null)?.connect === 'function' && 'totalCount' in (value as object);

export function settingsOf(db: string | PostgresPool | PostgresOptions): PostgresSettings {
  if (typeof db === 'string') {
    const url = parse(db);
    // pg ignores a parameter that it does not know, so the runs would go to the default schema.
    for (const name of url.searchParams.keys())
      if (!PARAMETERS.includes(name) && nearest(name, PARAMETERS))
        throw invalid(`the PostgreSQL address has no parameter ${JSON.stringify(name)}${suggestion(name, PARAMETERS)}`);
    const take = (name: string) => url.searchParams.get(name) ?? undefined;
    const settings = checked(take('schema'), take('lease'));
    for (const name of PARAMETERS) url.searchParams.delete(name);
    return { ...settings, source: url.href, name: withoutPassword(db) };
  }
  const options = isPool(db) ? { pool: db } : db;
  if (!isPool(options?.pool))
    throw invalid('the database is the path of a file, a postgres:// address, a Pool of the package pg, or { pool }');
  const stray = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (stray !== undefined) throw invalid(`\`db\` has no option ${JSON.stringify(stray)}${suggestion(stray, OPTIONS)}`);
  const settings = checked(options.schema, options.lease);
  return { ...settings, source: options.pool, name: `PostgreSQL (schema ${settings.schema})` };
}
