import { closeSync, readFileSync, writeSync } from 'node:fs';
import type { CrashMark } from '../rows.ts';
import type { CrashMarker } from '../store.ts';
import { createBeside } from './private-files.ts';

const lineOf = (mark: CrashMark) => Buffer.from(`${JSON.stringify(mark)}\n`);
const NO_CODE = Buffer.from('\n');
const ANY_RUN = lineOf({ subjects: [], place: '' });

/**
 * A file whose first line says whether its process is inside workflow code. It is never synced: the operating system
 * keeps what a killed process wrote, and a power cut is no workflow's doing.
 */
export class MarkerFile implements CrashMarker {
  private descriptor: number | undefined;

  constructor(database: string, file: string) {
    this.descriptor = createBeside(database, file);
  }

  set(mark?: CrashMark): void {
    this.write(mark ? lineOf(mark) : ANY_RUN);
  }

  clear(): void {
    this.write(NO_CODE);
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }

  private write(line: Buffer): void {
    try {
      if (this.descriptor !== undefined) writeSync(this.descriptor, line, 0, line.length, 0);
    } catch {
      // A full disk is reported by the next commit, and must not block the run that happens to be reacting.
    }
  }
}

/** What a dead process left in its marker, if it died inside workflow code. */
export function readMark(file: string): CrashMark | undefined {
  try {
    return JSON.parse(readFileSync(file, 'utf8').split('\n', 1)[0]!) as CrashMark;
  } catch {
    // The line is empty, or the process was of a version that kept no marker.
    return undefined;
  }
}
