import type { LogLine } from '../hosts/run-view.ts';
import type { Engine } from './engine.ts';

/** What a server needs to know of an engine that the application has opened. */
export interface Hosting {
  host: 'embedded' | 'temporal';
  encrypts: boolean;
  log: (line: LogLine) => void;
  /** Aborts when the engine has closed. */
  closed: AbortSignal;
  /** An engine on the same runs that can decrypt nothing. It is opened on first use, and closes with this one. */
  keyless(): Promise<Engine>;
}

/** Has no entry for a test engine, or for an engine of another copy of this package. */
export const hostings = new WeakMap<Engine, Hosting>();
