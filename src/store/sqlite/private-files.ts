import { closeSync, existsSync, fchmodSync, mkdirSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

/**
 * Creates an empty file and its folders for their owner alone, unless the file exists. SQLite takes it for a new
 * database, and gives its WAL and SHM files the same permissions.
 */
export function createPrivately(file: string): void {
  // A file that exists must not be opened here: closing it would drop this process's locks on it.
  if (existsSync(file)) return;
  mkdirSync(dirname(file), { recursive: true, mode: PRIVATE_FOLDER });
  closeSync(openSync(file, 'a', PRIVATE_FILE));
}

/** Opens a new file with the database's permissions, so that a database that is shared on purpose stays usable. */
export function createBeside(database: string, file: string): number {
  const descriptor = openSync(file, 'w', PRIVATE_FILE);
  try {
    fchmodSync(descriptor, statSync(database).mode & 0o666);
  } catch {
    // Some file systems have no permissions to set.
  }
  return descriptor;
}
