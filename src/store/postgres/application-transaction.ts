import type { Stored } from '../../codec/sealer.ts';
import { EngineError } from '../../core/engine-error.ts';
import { exists, first, type Parameter, payload, type Query, sql, type Sql, value } from '../sql/query.ts';
import { type Reads, readsThrough } from '../sql/reads.ts';
import type { ApplicationTransaction } from '../transactions.ts';
import type { PostgresDatabase } from './database.ts';
import { bytesLiteral, type Send, senderFor } from './drivers.ts';
import { decodePayload, decodeText, encodePayload, encodeText } from './encoding.ts';
import { hintChannel, type OwnConnection } from './own-connection.ts';

/** A copy of a database has the same tables and rows, so only this tells the two apart. */
const DATABASE_IDENTITY = sql`current_database() || ' ' || extract(epoch FROM pg_postmaster_start_time())`;
/** The store's own connection may have to connect again, and the application may hold all of the pool. */
const LONGEST_WAIT_FOR_OWN_CONNECTION = 5000;
/** JSON does not say which of its texts were bytes. These are the columns of bytes that are read here. */
const PAYLOAD_COLUMNS = ['entries', 'stored'];

interface Facts {
  database: string;
  transactionId: string;
  isolation: string;
}

function bind(parameter: Parameter, bindBytes: (bytes: Buffer) => string): string {
  if (typeof parameter === 'string') return `convert_from(${bindBytes(Buffer.from(encodeText(parameter)))}, 'UTF8')`;
  if (typeof parameter !== 'object' || parameter === null) return String(parameter);
  if ('hint' in parameter) return '';
  if ('payload' in parameter) return bindBytes(encodePayload(parameter.payload));
  const columns = Object.entries(parameter.columns).map(
    ([name, { type, items }]) =>
      `unnest(ARRAY[${items.map((item) => bind(item, bytesLiteral)).join()}]::${type}[]) AS ${name}`,
  );
  return `(SELECT ${columns.join()})`;
}

const revive = (column: string, item: unknown) =>
  typeof item !== 'string' ? item : PAYLOAD_COLUMNS.includes(column) ? decodePayload(item) : decodeText(item);

/**
 * Runs a query whose statements all give rows. They come back as one text of hexadecimal digits, which no type parser or
 * plugin of the application's changes. The driver's errors are thrown as they are, for the application's own retries.
 */
async function run<Result>(database: PostgresDatabase, send: Send, query: Query<Result>): Promise<Result> {
  let next = query.next();
  while (!next.done) {
    const statement = next.value.sql;
    const [row] = await send(
      (bindBytes) => `WITH found AS (${database.qualify(statement.render((parameter) => bind(parameter, bindBytes)))})
        SELECT encode(convert_to(coalesce(json_agg(found), '[]')::text, 'UTF8'), 'hex') AS hex FROM found`,
    );
    const text = Buffer.from(Object.values(row!)[0] as string, 'hex').toString();
    // eslint-disable-next-line unwind/exact-json -- users' data is inside the columns of bytes
    next = query.next(JSON.parse(text, revive) as object[]);
  }
  return next.value;
}

const stagedStart = (id: string): Sql => sql`SELECT request FROM staged WHERE run = ${id} AND is_start ORDER BY id`;
const isKnown = (id: string) =>
  exists`SELECT 1 WHERE EXISTS (SELECT FROM runs WHERE id = ${id}) OR EXISTS (${stagedStart(id)})`;

/** Checks the transactions that an application hands over, and works inside them. */
export class ApplicationTransactions {
  private identity: string | undefined;

  constructor(
    private readonly database: PostgresDatabase,
    private readonly connection: OwnConnection,
  ) {}

  async enter(transaction: unknown): Promise<ApplicationTransaction> {
    const { database } = this;
    const send = senderFor(transaction);
    const inside = <Result>(query: Query<Result>) => run(database, send, query);
    const facts = (await inside(first<Facts>`SELECT ${DATABASE_IDENTITY} AS database,
      txid_current()::text AS "transactionId", current_setting('transaction_isolation') AS isolation`))!;
    await this.refuseOtherDatabase(facts);
    let reads: Reads | undefined;
    return {
      get reads() {
        return (reads ??= readsThrough((query) => inside(query())));
      },
      findStart: (id) => inside(findStart(id, facts)),
      knowsRun: async (id) => (await inside(isKnown(id))) || this.outside(() => isKnown(id)),
      stage: (row) => inside(stage(row, facts, hintChannel(database))),
    };
  }

  private async refuseOtherDatabase({ database }: Facts): Promise<void> {
    // The identity changes when the server restarts or fails over.
    if (database !== this.identity)
      this.identity = await this.outside(() => value<string>`SELECT ${DATABASE_IDENTITY}`);
    if (database !== this.identity)
      throw new EngineError(
        'invalid',
        `\`transaction\` is connected to another database or server than the engine, whose database is ${this.database.settings.name}`,
      );
  }

  /** Reads what is committed now. */
  private outside<Result>(query: () => Query<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const giveUp = () =>
        reject(
          new EngineError('unavailable', `the engine has no connection to the database ${this.database.settings.name}`),
        );
      const timer = setTimeout(giveUp, LONGEST_WAIT_FOR_OWN_CONNECTION);
      void this.connection
        .run(query)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }
}

function* findStart(id: string, { isolation }: Facts): Query<{ isTaken: boolean; staged: Stored | undefined }> {
  // Serializable transactions that both read and write `staged` would make each other fail.
  const staged = isolation === 'serializable' ? sql`NULL` : sql`(${stagedStart(id)} LIMIT 1)`;
  const { isTaken, stored } = (yield* first<{ isTaken: boolean; stored: Stored | null }>`SELECT ${staged} AS stored,
    EXISTS (SELECT FROM runs WHERE id = ${id}) OR EXISTS (SELECT FROM removed_runs WHERE id = ${id}) AS "isTaken"`)!;
  return { isTaken, staged: stored ?? undefined };
}

function* stage(
  { run, isStart, stored }: Parameters<ApplicationTransaction['stage']>[0],
  { transactionId }: Facts,
  channel: string,
): Query<void> {
  // Outside a transaction, each statement gets an id of its own.
  const added = yield* first`INSERT INTO staged (run, is_start, request)
    SELECT ${run}, ${Number(isStart)} = 1, ${payload(stored)} WHERE txid_current()::text = ${transactionId}
    RETURNING id, pg_notify(${channel}, '')::text`;
  if (!added)
    throw new EngineError(
      'invalid',
      '`transaction` is not inside a transaction: give the client that ran BEGIN, or the object that Drizzle or Kysely passes to its callback, and await this call before COMMIT',
    );
}
