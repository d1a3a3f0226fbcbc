// Moves a SQLite database into an empty PostgreSQL schema, in three commits:
//
//   1. PostgreSQL records that a copy has begun. From then on no engine opens the schema.
//   2. The file is marked as moved. By then all of its rows are in an open transaction on PostgreSQL.
//   3. That transaction commits, and with it the record that the copy is finished.
//
// So a kill leaves the runs in the file alone (before 2), or runnable on neither side (before 3), and never on both.
// After a kill between 2 and 3, the record on PostgreSQL proves that the rows did not arrive, so the mark can be removed.
import { randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { migrate as migrateSchema } from '../postgres/migrate.ts';
import { connect, type Database, migrate as migrateFile, sqliteCode, storageError } from '../sqlite/database.ts';
import { EngineError } from '../../core/engine-error.ts';
import { settingsOf } from '../postgres/address.ts';
import type { PostgresDatabase, Queryable } from '../postgres/database.ts';
import { connectPostgres } from '../postgres/index.ts';
import { change, first, value } from '../sql/query.ts';
import { Connection } from '../sqlite/connection.ts';
import { markMoved, type Move, movedError, readMove, unmarkMoved } from '../sqlite/moved.ts';
import { Owners } from '../sqlite/owners.ts';
import { SchemaLoader } from './load.ts';

export interface Copied {
  /** The address, without its password. */
  destination: string;
  /** How many runs were copied. Absent if an earlier command had finished the copy. */
  runs?: number;
}

/** PostgreSQL waits this long for the file's commit, which may hold a whole migration. */
const IDLE_IN_TRANSACTION = '2min';

const readCopy = () => first<{ id: string; file: string; isFinished: boolean }>`
  SELECT id, file, is_finished AS "isFinished" FROM copied_from`;

class Copy {
  private readonly move: Move;
  private readonly realPath: string;

  constructor(
    private readonly source: Database,
    private readonly target: PostgresDatabase,
  ) {
    this.move = { id: randomUUID(), destination: target.settings.name };
    this.realPath = realpathSync(source.name);
  }

  /** Gives how many runs it copied, or undefined if they had been copied already. */
  async run(): Promise<number | undefined> {
    const { source, target } = this;
    // The file's write lock is always taken before the schema's, and is held until the file is marked.
    source.exec('BEGIN IMMEDIATE');
    const earlier = readMove(source);
    if (earlier) {
      if (await this.hasArrived(earlier)) return undefined;
      // This commits by itself, so that the file is usable again if the schema turns out to be unfit.
      unmarkMoved(source);
      source.exec('COMMIT');
      await this.forget(earlier.id);
      return this.run();
    }
    this.prepareFile();
    await migrateSchema(target, { create: true });
    await target.withRetries((client) => target.transaction(client, () => this.begin(client)));
    return this.transfer();
  }

  /** It takes the schema's lock, so the commit of an earlier command has either been made or can no longer be. */
  private async hasArrived(move: Move): Promise<boolean> {
    const { source, target } = this;
    try {
      await migrateSchema(target, { create: false });
    } catch (error) {
      throw (error as EngineError).code === 'not-found' ? movedError(source.name, move) : error;
    }
    const copy = await target.write(readCopy);
    if (copy?.id !== move.id) throw movedError(source.name, move);
    return copy.isFinished;
  }

  /** Brings the file to the newest format, and frees the runs of dead owners. Only the mark commits this. */
  private prepareFile(): void {
    const { source } = this;
    migrateFile(source);
    const owners = new Owners(source, new Connection(source));
    const listed = source.prepare('SELECT id, pid FROM owners').all() as { id: string; pid: number }[];
    const living = listed.find(({ id }) => owners.isAlive(id));
    if (living)
      throw new EngineError('conflict', `process ${living.pid} is working on ${source.name}: stop it, and try again`);
    owners.reap();
  }

  private async begin(client: Queryable): Promise<void> {
    const { target, realPath } = this;
    await SchemaLoader.ofEmptySchema(target, client);
    const other = await target.run(client, readCopy());
    // The other file may be marked as moved, and then only this record can free it.
    if (other && other.file !== realPath)
      throw new EngineError(
        'conflict',
        `the database ${target.settings.name} is taken by a copy of ${other.file}: finish that copy, or name a new schema`,
      );
    await target.run(client, change`DELETE FROM copied_from`);
    await target.run(client, change`INSERT INTO copied_from VALUES (${this.move.id}, ${realPath}, false)`);
  }

  /** It is not repeated on another connection, since by then the file may be marked. */
  private async transfer(): Promise<number> {
    const { source, target, move } = this;
    const client = await target.connect();
    let mayBeMarked = false;
    try {
      const runs = await target.transaction(client, async () => {
        await target.query(client, `SET LOCAL idle_in_transaction_session_timeout = '${IDLE_IN_TRANSACTION}'`);
        await (await SchemaLoader.ofEmptySchema(target, client)).load(source);
        if (!(await target.run(client, change`UPDATE copied_from SET is_finished = true WHERE id = ${move.id}`)))
          throw new EngineError('conflict', `another copy into ${move.destination} has begun`);
        const count = await target.run(client, value<number>`SELECT count(*) FROM runs`);
        markMoved(source, move);
        mayBeMarked = true;
        source.exec('COMMIT');
        return count!;
      });
      target.release(client, false);
      return runs;
    } catch (cause) {
      target.release(client, true);
      if (mayBeMarked) {
        const { message } = storageError(source.name, cause);
        throw new EngineError('unavailable', `${message}. Run the same command again to finish the copy`, { cause });
      }
      // If this fails too, the next command replaces the record.
      await this.forget(move.id).catch(() => {});
      throw cause;
    }
  }

  private forget(id: string): Promise<number> {
    return this.target.write(() => change`DELETE FROM copied_from WHERE id = ${id} AND NOT is_finished`);
  }
}

/** It needs no key, since encrypted rows are copied as they are. */
export async function copyToPostgres(file: string, address: string): Promise<Copied> {
  const settings = settingsOf(address);
  const { database, end } = await connectPostgres(settings);
  let source: Database | undefined;
  try {
    source = connect(file, { create: false });
    return { destination: settings.name, runs: await new Copy(source, database).run() };
  } catch (error) {
    throw sqliteCode(error) ? storageError(file, error) : error;
  } finally {
    // Closing rolls back what the file has not committed.
    source?.close();
    await end();
  }
}
