// Sends a statement through an application's transaction object. Only public methods are used, and no library is imported.
import { EngineError } from '../../core/engine-error.ts';
import { isPool } from './address.ts';

type Row = Record<string, unknown>;

/** `write` gives the statement's text, given the way to refer to some bytes. */
export type Send = (write: (bind: (bytes: Buffer) => string) => string) => Promise<Row[]>;

interface Methods {
  query?: ((text: string, values: Buffer[]) => Promise<{ rows: Row[] }>) | object;
  execute?: (text: string) => PromiseLike<{ rows: Row[] } | Row[]>;
  executeQuery?: (compiled: object) => Promise<{ rows: Row[] }>;
}

/** Hexadecimal digits need no escaping, whatever the connection's settings. */
export const bytesLiteral = (bytes: Buffer): string => `decode('${bytes.toString('hex')}', 'hex')`;

const withParameters =
  (query: (text: string, values: Buffer[]) => Promise<{ rows: Row[] }>): Send =>
  async (write) => {
    const values: Buffer[] = [];
    const text = write((bytes) => `$${values.push(bytes)}::bytea`);
    return (await query(text, values)).rows;
  };

/** What Kysely's `CompiledQuery.raw` makes. */
const kyselyQuery = (sql: string, parameters: Buffer[]) => ({
  sql,
  parameters,
  query: { kind: 'RawNode', sqlFragments: [sql], parameters: [] },
  queryId: { queryId: 'unwind' },
});

export function senderFor(transaction: unknown): Send {
  if (isPool(transaction))
    throw new EngineError(
      'invalid',
      '`transaction` is a Pool, which sends each statement on any of its connections: give the client that ran BEGIN',
    );
  const given = (transaction ?? {}) as Methods;
  const { query, execute, executeQuery } = given;
  if (typeof executeQuery === 'function')
    return withParameters((text, values) => executeQuery.call(given, kyselyQuery(text, values)));
  if (typeof query === 'function') return withParameters(query.bind(given) as Parameters<typeof withParameters>[0]);
  if (typeof execute !== 'function')
    throw new EngineError(
      'invalid',
      '`transaction` is a client of the package pg, or a transaction of Drizzle or Kysely',
    );
  // Drizzle takes parameters only in objects of its own classes.
  return async (write) => {
    const result = await execute.call(given, write(bytesLiteral));
    return Array.isArray(result) ? result : result.rows;
  };
}
