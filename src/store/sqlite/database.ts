import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { movedError, readMove } from './moved.ts';
import { createPrivately } from './private-files.ts';
import { APPLICATION_ID, MIGRATIONS } from './schema.ts';

export type Database = Sqlite.Database;

const BUSY_TIMEOUT = 5000;

export const sqliteCode = (error: unknown): string => (error instanceof Sqlite.SqliteError ? error.code : '');

/** Any error from SQLite, as one that names the file. */
export function storageError(file: string, cause: unknown): Error {
  if (cause instanceof EngineError) return cause;
  if (sqliteCode(cause) === 'SQLITE_NOTADB')
    return new EngineError('invalid', `${file} is not a database, and was left as it is`, { cause });
  if (sqliteCode(cause).startsWith('SQLITE_CORRUPT'))
    return new EngineError('unavailable', `the database ${file} is damaged: restore it from a backup`, { cause });
  return new EngineError('unavailable', `the database ${file} cannot be used: ${messageOf(cause)}`, { cause });
}

/** The format of the file, after making sure that it is ours and that we understand it. This writes nothing. */
function formatOf(db: Database): number {
  const move = readMove(db);
  if (move) throw movedError(db.name, move);
  const [application, format, tables] = db
    .prepare(
      'SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version',
    )
    .raw()
    .get() as [number, number, number];
  if (application !== APPLICATION_ID && (application !== 0 || format !== 0 || tables > 0)) {
    throw new EngineError('invalid', `${db.name} is another program's database, and was left as it is`);
  }
  if (format > MIGRATIONS.length) {
    const versions = `its format is ${format}, and this version reads up to ${MIGRATIONS.length}`;
    throw new EngineError(
      'invalid',
      `${db.name} is from a newer version of Unwind (${versions}), and was left as it is: upgrade Unwind`,
    );
  }
  return format;
}

/** SQLite does not wait for its turn here, so two processes that create one file at once need a second try. */
async function switchToWal(db: Database): Promise<void> {
  for (const deadline = Date.now() + BUSY_TIMEOUT; ; await sleep(10)) {
    try {
      return void db.pragma('journal_mode = WAL');
    } catch (error) {
      if (!sqliteCode(error).startsWith('SQLITE_BUSY') || Date.now() > deadline) throw error;
    }
  }
}

/** Call it inside a transaction. */
export function migrate(db: Database): void {
  for (const migration of MIGRATIONS.slice(formatOf(db))) db.exec(migration);
  db.pragma(`application_id = ${APPLICATION_ID}`);
  db.pragma(`user_version = ${MIGRATIONS.length}`);
}

/** A connection whose commits are durable. It does not look at the file's format. */
export function connect(file: string, { create }: { create: boolean }): Database {
  if (!create && !existsSync(file)) throw new EngineError('not-found', `there is no database at ${file}`);
  if (file !== ':memory:') createPrivately(file);
  const db = new Sqlite(file, { timeout: BUSY_TIMEOUT });
  try {
    db.pragma('synchronous = FULL');
    // On macOS a plain fsync stops at the drive's cache.
    db.pragma('fullfsync = ON');
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

export async function openDatabase(file: string, options: { create: boolean }): Promise<Database> {
  let db: Database | undefined;
  try {
    db = connect(file, options);
    const format = formatOf(db);
    await switchToWal(db);
    // Every checkpoint copies the same few index pages and syncs twice, so fewer are cheaper. This is 16 MB of WAL.
    db.pragma('wal_autocheckpoint = 4000');
    // The operating system caches the file too, so 2 MB is no slower than the driver's 16.
    db.pragma('cache_size = -2000');
    if (format < MIGRATIONS.length) db.transaction(migrate).immediate(db);
    return db;
  } catch (error) {
    db?.close();
    throw storageError(file, error);
  }
}
