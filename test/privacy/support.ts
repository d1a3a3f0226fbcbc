import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';

export const newKey = (id) => `${id}:${randomBytes(32).toString('base64')}`;

/** Every byte of a database and its WAL, as text. */
export const bytesOf = (db) =>
  [db, `${db}-wal`]
    .filter(existsSync)
    .map((path) => readFileSync(path, 'latin1'))
    .join('');

export function withDatabase(db, use) {
  const connection = new Sqlite(db);
  try {
    return use(connection);
  } finally {
    connection.close();
  }
}

/** All that is stored about runs. */
export const dump = (db) =>
  withDatabase(db, (connection) =>
    ['runs', 'journal', 'commands', 'heartbeats', 'definitions'].map((table) =>
      connection.prepare(`SELECT * FROM ${table}`).all(),
    ),
  );
