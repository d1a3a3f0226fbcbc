// A database whose runs were copied to PostgreSQL keeps its rows, but no version of Unwind can open it or write to it.
import type Sqlite from 'better-sqlite3';
import { EngineError } from '../../core/engine-error.ts';

export interface Move {
  /** The destination stores the same id, so it is recognised however its address is spelt. */
  id: string;
  /** It holds no password. */
  destination: string;
}

const TABLE = 'moved_to_postgres';
/** Every version reads its format from this virtual table, which a view of the same name hides. */
const FORMAT_VIEW = 'pragma_user_version';
const WRITES = ['INSERT', 'UPDATE', 'DELETE'];

const identifier = (name: string) => `"${name.replaceAll('"', '""')}"`;
const literal = (text: string) => `'${text.replaceAll("'", "''")}'`;
const whereTo = ({ destination }: Move) => `runs were moved to ${destination} by \`unwind copy\`: use that database`;

export const movedError = (file: string, move: Move): EngineError =>
  new EngineError('invalid', `the database ${file} cannot be used: its ${whereTo(move)}`);

/** The tables that hold Unwind's data. */
export const tablesOf = (db: Sqlite.Database): string[] =>
  db
    .prepare(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name != ?`)
    .pluck()
    .all(TABLE) as string[];

export function readMove(db: Sqlite.Database): Move | undefined {
  if (!db.prepare('SELECT 1 FROM sqlite_schema WHERE name = ?').get(TABLE)) return undefined;
  return db.prepare(`SELECT id, destination FROM ${TABLE}`).get() as Move;
}

/** Call it inside a transaction. */
export function markMoved(db: Sqlite.Database, move: Move): void {
  db.exec(`CREATE TABLE ${TABLE} (id TEXT NOT NULL, destination TEXT NOT NULL)`);
  db.prepare(`INSERT INTO ${TABLE} VALUES (?, ?)`).run(move.id, move.destination);
  // These stop a process that already has the file open. It has to write before it can own a run or send to the sink.
  for (const table of tablesOf(db))
    for (const write of WRITES)
      db.exec(`CREATE TRIGGER ${identifier(`${TABLE} ${table} ${write}`)} BEFORE ${write} ON ${identifier(table)}
        BEGIN SELECT RAISE(ABORT, ${literal(`its ${whereTo(move)}`)}); END`);
  // Version 0.1 knows nothing of moves. As it opens the file, it prints "no such table: main." and this name.
  db.exec(`CREATE VIEW ${FORMAT_VIEW} AS SELECT * FROM ${identifier(`runs. Its ${whereTo(move)}`)}`);
}

/** Only for a move that is known not to have reached its destination. Call it inside a transaction. */
export function unmarkMoved(db: Sqlite.Database): void {
  for (const table of tablesOf(db))
    for (const write of WRITES) db.exec(`DROP TRIGGER ${identifier(`${TABLE} ${table} ${write}`)}`);
  db.exec(`DROP VIEW ${FORMAT_VIEW}; DROP TABLE ${TABLE}`);
}
