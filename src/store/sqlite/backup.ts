import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { link, mkdir, mkdtemp, open, rm } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import Sqlite from 'better-sqlite3';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { holdEverything } from '../sql/holds.ts';
import { Connection } from './connection.ts';
import { openDatabase } from './database.ts';
import { createPrivately, PRIVATE_FILE, PRIVATE_FOLDER } from './private-files.ts';

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code ?? '';

const taken = (destination: string) =>
  new EngineError('conflict', `${destination} already exists, and a backup replaces nothing: name a new file`);

async function sync(path: string, flags: 'r' | 'r+'): Promise<void> {
  const file = await open(path, flags);
  await file.sync().finally(() => file.close());
}

/** Windows syncs only what is open for writing, which a folder cannot be. Some network file systems refuse too. */
async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  await sync(folder, 'r').catch((error: unknown) => {
    if (!['EINVAL', 'ENOTSUP', 'ENOSYS', 'EBADF', 'EPERM', 'EACCES'].includes(codeOf(error))) throw error;
  });
}

/**
 * For file systems without hard links, such as exFAT and many network shares. A rename would replace a file, so the name
 * is taken first, by a note that SQLite will not open. An empty file would pass for a new database.
 */
function renameToNew(copy: string, destination: string): void {
  writeFileSync(destination, 'This backup was interrupted, and holds no data.\n', { flag: 'wx', mode: PRIVATE_FILE });
  try {
    renameSync(copy, destination);
  } catch (error) {
    rmSync(destination, { force: true });
    throw error;
  }
}

function hold(file: string, takenAt: number): void {
  const copy = new Sqlite(file);
  try {
    new Connection(copy).write(holdEverything(takenAt));
  } finally {
    copy.close();
  }
}

/**
 * Copies the database as it was at one moment, while others write to it. The copy gets its name only once it is whole,
 * held and on disk. SQLite's backup API would start again after each of their commits, and might never end.
 */
export async function backUp(file: string, destination: string): Promise<void> {
  if (destination.endsWith('/') || destination.endsWith(sep))
    throw new EngineError('invalid', `${destination} names a folder: name a new file, such as ${destination}copy.db`);
  if (existsSync(destination)) throw taken(destination);
  const db = await openDatabase(file, { create: false });
  const folder = dirname(resolve(destination));
  let scratch;
  try {
    await mkdir(folder, { recursive: true, mode: PRIVATE_FOLDER });
    scratch = await mkdtemp(join(folder, '.unwind-backup-'));
    const copy = join(scratch, 'copy.db');
    createPrivately(copy);
    const takenAt = Date.now();
    db.prepare('VACUUM INTO ?').run(copy);
    hold(copy, takenAt);
    await sync(copy, 'r+');
    // Systems differ in the code by which they refuse a link. If the name is taken, the rename refuses too.
    await link(copy, destination).catch(() => renameToNew(copy, destination));
    await syncFolder(folder);
  } catch (cause) {
    if (codeOf(cause) === 'EEXIST' && existsSync(destination)) throw taken(destination);
    throw new EngineError('unavailable', `cannot back up ${file} to ${destination}: ${messageOf(cause)}`, { cause });
  } finally {
    db.close();
    if (scratch) await rm(scratch, { recursive: true, force: true });
  }
}
