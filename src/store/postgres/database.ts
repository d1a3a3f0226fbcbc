import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool, PoolClient, QueryConfig, QueryResult } from 'pg';
import type { Parameter, Query } from '../sql/query.ts';
import { Unreachable } from '../store.ts';
import type { PostgresSettings } from './address.ts';
import { encodePayload, encodeText, TYPES } from './encoding.ts';
import { storageError } from './errors.ts';
import { MAKE_DURABLE, SCHEMA_OBJECTS } from './schema.ts';
import { Waits } from './waits.ts';

/** A connection that has been silent for this long is taken to be cut. */
const STATEMENT_TIMEOUT = 30_000;
const NO_CONNECTION = `the pool gave no connection within ${STATEMENT_TIMEOUT / 1000} s`;
/** A process that is paused or cut off inside a transaction holds up the others for no longer than this. */
const IDLE_IN_TRANSACTION = '5s';
/** A pool may hand out several connections that died together. */
const PAUSES_BETWEEN_TRIES = [0, 20, 200];

const UNQUALIFIED = new RegExp(`\\b(FROM|JOIN|INTO|UPDATE)\\s+(${SCHEMA_OBJECTS.join('|')})\\b`, 'g');

export interface Queryable {
  query(config: QueryConfig): Promise<QueryResult<Record<string, unknown>>>;
}

function bind(parameter: Parameter, values: unknown[]): string {
  if (typeof parameter === 'string') return `$${values.push(encodeText(parameter))}`;
  if (typeof parameter !== 'object' || parameter === null) return `$${values.push(parameter)}`;
  if ('hint' in parameter) return '';
  if ('payload' in parameter) return `$${values.push(encodePayload(parameter.payload))}::bytea`;
  const columns = Object.entries(parameter.columns).map(([name, { type, items }]) => {
    const encoded = items.map((item) => (typeof item === 'string' ? encodeText(item) : item));
    return `unnest($${values.push(encoded)}::${type}[]) AS ${name}`;
  });
  return `(SELECT ${columns.join()})`;
}

/**
 * One schema of a PostgreSQL database. Nothing depends on the state of a connection, so a pooler may change that
 * between transactions: tables are named with their schema, statements have no names, and locks end with the transaction.
 */
export class PostgresDatabase {
  /** The schema's name, quoted for SQL. */
  readonly schema: string;
  /** The key of the schema's advisory lock. */
  readonly lock: bigint;
  readonly waits = new Waits();

  constructor(
    readonly pool: Pool,
    readonly settings: PostgresSettings,
  ) {
    this.schema = `"${settings.schema}"`;
    this.lock = createHash('sha256').update(`unwind ${settings.schema}`).digest().readBigInt64BE();
  }

  read<Result>(query: () => Query<Result>): Promise<Result> {
    return this.withRetries((client) => this.run(client, query()));
  }

  /** For a query that can safely be repeated. It runs in a transaction that no other write of this schema overlaps. */
  write<Result>(query: () => Query<Result>): Promise<Result> {
    return this.withRetries((client) => this.transaction(client, () => this.run(client, query())));
  }

  /** Tries again on another connection after a failure that may pass. */
  async withRetries<Result>(work: (client: PoolClient) => Promise<Result>): Promise<Result> {
    for (let tries = 0; ; tries++) {
      const client = await this.connect();
      try {
        const result = await work(client);
        this.release(client, false);
        return result;
      } catch (error) {
        // Closing the connection also rolls its transaction back.
        this.release(client, true);
        const pause = PAUSES_BETWEEN_TRIES[tries];
        if (!(error instanceof Unreachable) || pause === undefined) throw error;
        await sleep(pause);
      }
    }
  }

  async connect(): Promise<PoolClient> {
    let connecting: Promise<PoolClient> | undefined;
    let timer: NodeJS.Timeout | undefined;
    // An application's pool may have no timeout of its own.
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(NO_CONNECTION)), STATEMENT_TIMEOUT);
    });
    try {
      const client = await this.waits.track(() => Promise.race([(connecting = this.pool.connect()), late]));
      // pg throws an error that nobody listens for. The next query on the connection reports it.
      return client.on('error', ignore);
    } catch (error) {
      connecting?.then((client) => client.release(), ignore);
      return this.explain(error);
    } finally {
      clearTimeout(timer);
    }
  }

  release(client: PoolClient, isBroken: boolean): void {
    // On a silent network the socket never finishes closing, and must not keep the process alive.
    if (isBroken) (client as { unref?(): void }).unref?.();
    else client.off('error', ignore);
    client.release(isBroken);
  }

  /**
   * Writes with effects take the schema's lock alone, so they see each other's results as they do on SQLite: numbers
   * commit in order, and a command cannot slip past a release, nor an event past a subscription. Compiling a
   * statement can take a second, which every process would wait for, so JIT is off.
   */
  async transaction<Result>(client: Queryable, work: () => Promise<Result>): Promise<Result> {
    await this.query(
      client,
      `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '${IDLE_IN_TRANSACTION}';
       SET LOCAL jit = off; SELECT ${MAKE_DURABLE}; SELECT pg_advisory_xact_lock(${this.lock})`,
    );
    const result = await work();
    await this.query(client, 'COMMIT');
    return result;
  }

  async run<Result>(client: Queryable, query: Query<Result>, timeout?: number): Promise<Result> {
    let next = query.next();
    while (!next.done) {
      const { sql, wants } = next.value;
      const values: unknown[] = [];
      const text = this.qualify(sql.render((parameter) => bind(parameter, values)));
      const { rows, rowCount } = await this.query(client, text, values, timeout);
      next = query.next(wants === 'rows' ? rows : rowCount!);
    }
    return next.value;
  }

  /** Puts the schema's name before those of its tables and functions. */
  qualify(text: string): string {
    return text.replace(UNQUALIFIED, `$1 ${this.schema}.$2`);
  }

  query(
    client: Queryable,
    text: string,
    values?: unknown[],
    timeout = STATEMENT_TIMEOUT,
  ): ReturnType<Queryable['query']> {
    const config = { text, values, types: TYPES, query_timeout: timeout };
    // A statement with no timeout is expected to wait.
    return (timeout === 0 ? client.query(config) : this.waits.track(() => client.query(config))).catch(this.explain);
  }

  private readonly explain = (cause: unknown): never => {
    throw storageError(this.settings.name, cause);
  };
}

function ignore(): void {}
