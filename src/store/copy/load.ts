// Fills an empty schema with the rows of a SQLite database.
import type { Stored } from '../../codec/sealer.ts';
import { EngineError } from '../../core/engine-error.ts';
import type { PostgresDatabase, Queryable } from '../postgres/database.ts';
import { encodePayload, encodeText } from '../postgres/encoding.ts';
import { SCHEMA_OBJECTS } from '../postgres/schema.ts';
import type { Database } from '../sqlite/database.ts';
import { tablesOf } from '../sqlite/moved.ts';

/** Their rows describe processes, which stay behind. */
const OF_PROCESSES = ['owners', 'commits'];
/** They describe the schema itself, and SQLite has none like them. */
const OF_THE_SCHEMA = ['format', 'copied_from'];
/** A new schema has a row here, which the copy replaces. */
const SEEDED = 'upgrade';

/** One statement takes rows until it has either of these, so memory does not grow with the database. */
const MOST_ROWS = 5000;
const MOST_BYTES = 2 ** 21;

interface Column {
  table: string;
  name: string;
  type: string;
  /** Present for a column whose numbers PostgreSQL gives. */
  sequence: string | null;
}

function encode(value: unknown, { type }: Column): unknown {
  if (value === null) return null;
  if (type === 'bytea') return encodePayload(value as Stored);
  return typeof value === 'string' ? encodeText(value) : value;
}

const sizeOf = (value: unknown) => (value as { length?: number } | null)?.length ?? 0;

/** Use it inside a transaction. */
export class SchemaLoader {
  private constructor(
    private readonly database: PostgresDatabase,
    private readonly client: Queryable,
    private readonly columns: Column[],
  ) {}

  /** Keeps other writers out until the transaction ends, and throws unless the schema is empty and unused. */
  static async ofEmptySchema(database: PostgresDatabase, client: Queryable): Promise<SchemaLoader> {
    const { rows } = await database.query(
      client,
      `SELECT relname AS table, attname AS name, format_type(atttypid, NULL) AS type,
         pg_get_serial_sequence(attrelid::regclass::text, attname) AS sequence
       FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
       WHERE relnamespace = $1::regnamespace AND relkind = 'r' AND relname = ANY ($2) AND attnum > 0 AND NOT attisdropped`,
      [database.schema, SCHEMA_OBJECTS.filter((name) => !OF_THE_SCHEMA.includes(name))],
    );
    const loader = new SchemaLoader(database, client, rows as unknown as Column[]);
    await loader.lockEmptyTables();
    return loader;
  }

  /** Tables and columns are read from the two catalogues, so any that PostgreSQL lacks is an error and not a loss. */
  async load(source: Database): Promise<void> {
    await this.query(`DELETE FROM ${this.qualified(SEEDED)}`);
    for (const table of tablesOf(source)) if (!OF_PROCESSES.includes(table)) await this.loadTable(source, table);
    // SQLite remembers the numbers of deleted rows too. Journals and events refer to those, so none is used again.
    const lastNumber = source.prepare('SELECT seq FROM sqlite_sequence WHERE name = ?').pluck();
    for (const { table, name, sequence } of this.columns) {
      if (sequence === null) continue;
      const text = `SELECT setval($1, greatest($2::bigint, max("${name}")) + 1, false) FROM ${this.qualified(table)}`;
      await this.query(text, [sequence, lastNumber.get(table) ?? 0]);
    }
  }

  private async lockEmptyTables(): Promise<void> {
    const { name } = this.database.settings;
    const tables = [...new Set(this.columns.map(({ table }) => table))].sort();
    await this.query(`LOCK ${tables.map((table) => this.qualified(table)).join()} IN EXCLUSIVE MODE`);
    if ((await this.query(`SELECT FROM ${this.qualified('owners')} WHERE lease_until > clock_timestamp()`)).rowCount)
      throw new EngineError('conflict', `a process is working on the database ${name}: stop it, or name a new schema`);
    const probes = tables
      .filter((table) => table !== SEEDED && !OF_PROCESSES.includes(table))
      .map((table) => `(SELECT '${table}' AS table FROM ${this.qualified(table)} LIMIT 1)`);
    const used = (await this.query(probes.join(' UNION ALL '))).rows.map(({ table }) => table);
    if (used.length > 0)
      throw new EngineError(
        'conflict',
        `the database ${name} is not empty (it has rows in ${used.join(', ')}): name a new schema with ?schema=NAME`,
      );
  }

  private async loadTable(source: Database, table: string): Promise<void> {
    const select = source.prepare(`SELECT * FROM "${table.replaceAll('"', '""')}"`).raw();
    const columns = select.columns().map(({ name }) => {
      const column = this.columns.find((other) => other.table === table && other.name === name);
      if (column) return column;
      const message = `${source.name} has ${table}.${name}, which Unwind's tables on PostgreSQL have no place for`;
      throw new EngineError('invalid', `${message}. If it is your own, move it out of the file first`);
    });
    const insert = `INSERT INTO ${this.qualified(table)} (${columns.map(({ name }) => `"${name}"`).join()})
      SELECT * FROM unnest(${columns.map(({ type }, index) => `$${index + 1}::${type}[]`).join()})`;
    const batch: unknown[][] = [];
    let bytes = 0;
    const flush = () => {
      const rows = batch.splice(0);
      bytes = 0;
      return this.query(
        insert,
        columns.map((column, index) => rows.map((row) => encode(row[index], column))),
      );
    };
    for (const row of select.iterate() as Iterable<unknown[]>) {
      for (const value of row) bytes += sizeOf(value);
      if (batch.push(row) === MOST_ROWS || bytes >= MOST_BYTES) await flush();
    }
    if (batch.length > 0) await flush();
  }

  private qualified(table: string): string {
    return `${this.database.schema}.${table}`;
  }

  private query(text: string, values?: unknown[]) {
    return this.database.query(this.client, text, values);
  }
}
