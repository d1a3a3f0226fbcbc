// Each process that owns runs holds a lock on a file of its own, which only the operating system releases. A lease by the
// clock would let a paused owner wake up and charge after its successor had refunded. The lock is SQLite's, since Node
// has none.
import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, realpathSync, rmSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { EngineError } from '../../core/engine-error.ts';
import { removeOwner } from '../sql/owners.ts';
import { change, column, type Query } from '../sql/query.ts';
import type { Session } from '../store.ts';
import type { Connection } from './connection.ts';
import { type Database, sqliteCode, storageError } from './database.ts';
import { MarkerFile, readMark } from './marker.ts';
import { createBeside } from './private-files.ts';

function lock(file: string): Database {
  const holder = new Sqlite(file, { timeout: 0 });
  try {
    holder.pragma('journal_mode = MEMORY');
    holder.exec('BEGIN EXCLUSIVE');
    return holder;
  } catch (error) {
    holder.close();
    throw error;
  }
}

/** This process as an owner of runs, and its view of the other owners. */
export class Owners {
  private readonly id = randomUUID();
  /** The database's real path, whatever becomes of the working directory. A database in memory has none. */
  private readonly file: string | undefined;
  private lockHolder: Database | undefined;
  private marker: MarkerFile | undefined;
  private joined: Session | undefined;
  private living: string[] = [];
  private dead = 0;

  constructor(
    private readonly db: Database,
    private readonly connection: Connection,
  ) {
    this.file = db.memory ? undefined : realpathSync(db.name);
  }

  get session(): Session | undefined {
    return this.joined;
  }

  /** How many dead owners this process has removed. */
  get reaped(): number {
    return this.dead;
  }

  join(): Session {
    if (this.joined) return this.joined;
    const { file, id } = this;
    try {
      if (file && !this.lockHolder) {
        closeSync(createBeside(file, this.lockOf(id)));
        this.lockHolder = lock(this.lockOf(id));
      }
      if (file) this.marker ??= new MarkerFile(file, this.markerOf(id));
    } catch (error) {
      throw storageError(this.db.name, error);
    }
    this.connection.write(change`INSERT INTO owners VALUES (${id}, ${process.pid})`);
    return (this.joined = { owner: id, isLive: true, marker: this.marker });
  }

  isAlive(owner: string): boolean {
    if (owner === this.id) return true;
    if (!this.file || !existsSync(this.lockOf(owner))) return false;
    try {
      lock(this.lockOf(owner)).close();
      return false;
    } catch (error) {
      if (sqliteCode(error) === 'SQLITE_BUSY') return true;
      throw storageError(this.db.name, error);
    }
  }

  reap(): boolean {
    const before = this.living;
    const others = this.connection.read(column<string>`SELECT id FROM owners WHERE id != ${this.id}`);
    const living = others.filter((owner) => this.isAlive(owner));
    for (const owner of others.filter((other) => !living.includes(other))) {
      this.connection.write(removeOwner(owner, Date.now(), this.file ? readMark(this.markerOf(owner)) : undefined));
      this.removeFiles(owner);
      this.dead++;
    }
    this.living = living;
    return before.some((owner) => !living.includes(owner));
  }

  /** `lastWrite` shares the transaction in which this process stops being an owner. */
  leave(lastWrite: Query<unknown>): void {
    try {
      this.connection.write(this.leaving(lastWrite));
    } catch (error) {
      // Without its lock this owner counts as dead, so the next process frees its runs.
      if (!(error instanceof EngineError)) throw error;
    } finally {
      this.lockHolder?.close();
      this.marker?.close();
      this.removeFiles(this.id);
    }
  }

  private *leaving(lastWrite: Query<unknown>): Query<void> {
    yield* lastWrite;
    if (this.joined) yield* removeOwner(this.id, Date.now());
  }

  private lockOf(owner: string): string {
    return `${this.file}-owner-${owner}`;
  }

  private markerOf(owner: string): string {
    return `${this.file}-marker-${owner}`;
  }

  private removeFiles(owner: string): void {
    if (this.file) for (const path of [this.lockOf(owner), this.markerOf(owner)]) rmSync(path, { force: true });
  }
}
