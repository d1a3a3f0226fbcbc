// The store's logic is written once, as generators that yield statements: read `yield*` as `await`. SQLite runs a
// generator without pausing, so that no other code runs inside its transaction. A server's driver awaits each statement.
import type { Stored } from '../../codec/sealer.ts';

export interface Column {
  type: 'text' | 'bigint' | 'float8';
  items: readonly (string | number | null)[];
}

/** The parts of a statement that databases spell differently. */
export type Special =
  | { payload: Stored }
  /** A subquery with these columns, which are equally long. */
  | { columns: Record<string, Column> }
  /** Text for SQLite's query planner, which other databases leave out. */
  | { hint: string };

export type Parameter = string | number | null | Special;

/** A statement or a part of one. Values become parameters, and never text. */
export class Sql {
  constructor(
    private readonly texts: readonly string[],
    private readonly values: (Parameter | Sql)[],
  ) {}

  /** `bind` gives the text that stands for a parameter. */
  render(bind: (parameter: Parameter) => string): string {
    let text = this.texts[0]!;
    for (const [index, value] of this.values.entries())
      text += (value instanceof Sql ? value.render(bind) : bind(value)) + this.texts[index + 1]!;
    return text;
  }
}

type Template = [texts: TemplateStringsArray, ...values: (Parameter | Sql)[]];

export const sql = (...[texts, ...values]: Template): Sql => new Sql(texts, values);
export const payload = (stored: Stored): Special => ({ payload: stored });
/** A subquery with the one column `value`. */
export const texts = (items: readonly string[]): Special => ({ columns: { value: { type: 'text', items } } });
export const numbers = (items: readonly number[]): Special => ({ columns: { value: { type: 'bigint', items } } });
/** A subquery with a column for each member that `types` names. */
export function table<Name extends string>(
  rows: readonly Record<NoInfer<Name>, Column['items'][number]>[],
  types: Record<Name, Column['type']>,
): Special {
  const columnOf = (name: Name) => [name, { type: types[name], items: rows.map((row) => row[name]) }] as const;
  return { columns: Object.fromEntries((Object.keys(types) as Name[]).map(columnOf)) };
}
export const hint = (text: string): Special => ({ hint: text });

/** Before a column in a condition, it keeps SQLite from choosing that column's index. */
export const NO_INDEX = hint('+');

/** A driver answers with the rows, or for `changes` with how many rows the statement changed. */
export interface Statement {
  sql: Sql;
  wants: 'rows' | 'changes';
}

export type Query<Result> = Generator<Statement, Result, object[] | number>;

export function* all<Row>(...template: Template): Query<Row[]> {
  return (yield { sql: sql(...template), wants: 'rows' }) as Row[];
}

export function* first<Row>(...template: Template): Query<Row | undefined> {
  return (yield* all<Row>(...template))[0];
}

/** The first column of every row. */
export function* column<Value>(...template: Template): Query<Value[]> {
  return (yield* all<Record<string, Value>>(...template)).map((row) => Object.values(row)[0]!);
}

/** The first column of the first row. NULL counts as no row. */
export function* value<Value>(...template: Template): Query<Value | undefined> {
  return (yield* column<Value>(...template))[0] ?? undefined;
}

export function* exists(...template: Template): Query<boolean> {
  return (yield* first`${sql(...template)} LIMIT 1`) !== undefined;
}

/** Gives how many rows changed. */
export function* change(...template: Template): Query<number> {
  return (yield { sql: sql(...template), wants: 'changes' }) as number;
}
