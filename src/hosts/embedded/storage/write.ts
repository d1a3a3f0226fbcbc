import type { Appender } from './appender.ts';
import type { RunChange } from './run-change.ts';

/** One writer's part of a commit. */
export interface Write {
  /** Work that must end first, such as encoding. It is called again if it fails. */
  prepare?(): void | Promise<unknown>;
  apply(rows: Appender): void;
  committed(): void;
  /** The commit failed. Returns true if the write gives up; otherwise it is tried until it succeeds. */
  failed?(error: Error): boolean;
}

/** One that touches a single run, so that another thread can make it, in any order with those of other runs. */
export interface PlainWrite extends Write {
  change(): RunChange;
  /** In place of `apply`. */
  applied(key: number): void;
}

/** Asked for its write at the last moment, so that all it did in this turn of the event loop goes into one. */
export interface Writer {
  takeWrite(): Write;
  /** Its write would be a PlainWrite, and it has heard that its last one was committed. */
  readonly isPlain?: boolean;
}

/** Not a promise unless a write needs one. */
export function prepare(writes: Write[]): Promise<unknown> | undefined {
  const preparing = writes.map((write) => write.prepare?.()).filter((work) => work !== undefined);
  return preparing.length > 0 ? Promise.all(preparing) : undefined;
}
