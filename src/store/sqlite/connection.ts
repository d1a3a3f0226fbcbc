import type Sqlite from 'better-sqlite3';
import type { Parameter, Query, Statement } from '../sql/query.ts';
import { type Database, sqliteCode, storageError } from './database.ts';

/** Runs queries on a database, each from its first statement to its last without a pause. */
export class Connection {
  private readonly prepared = new Map<string, Sqlite.Statement>();
  private readonly transaction;

  constructor(private readonly db: Database) {
    this.transaction = db.transaction((query: Query<unknown>) => this.run(query));
  }

  read<Result>(query: Query<Result>): Result {
    return this.explained(() => this.run(query));
  }

  /** Runs the query in a transaction that holds the write lock from its start. */
  write<Result>(query: Query<Result>): Result {
    return this.explained(() => this.transaction.immediate(query) as Result);
  }

  private explained<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      throw sqliteCode(error) ? storageError(this.db.name, error) : error;
    }
  }

  private run<Result>(query: Query<Result>): Result {
    let next = query.next();
    while (!next.done) next = query.next(this.execute(next.value));
    return next.value;
  }

  private execute({ sql, wants }: Statement): object[] | number {
    const values: unknown[] = [];
    const text = sql.render((parameter) => bind(parameter, values));
    let statement = this.prepared.get(text);
    if (!statement) this.prepared.set(text, (statement = this.db.prepare(text)));
    return wants === 'rows' ? (statement.all(values) as object[]) : statement.run(values).changes;
  }
}

function bind(parameter: Parameter, values: unknown[]): string {
  if (typeof parameter !== 'object' || parameter === null) return (values.push(parameter), '?');
  if ('hint' in parameter) return parameter.hint;
  if ('payload' in parameter) return (values.push(parameter.payload), '?');
  const [names, columns] = [Object.keys(parameter.columns), Object.values(parameter.columns)];
  const { items } = columns[0]!;
  if (columns.length === 1)
    return (values.push(JSON.stringify(items)), `(SELECT value AS ${names[0]} FROM json_each(?))`);
  values.push(JSON.stringify(items.map((_, row) => columns.map((column) => column.items[row]))));
  return `(SELECT ${names.map((name, index) => `value ->> ${index} AS ${name}`).join()} FROM json_each(?))`;
}
