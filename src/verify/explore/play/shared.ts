import { inspect } from 'node:util';
import type { Fakes } from '../options.ts';
import { BusinessKeys } from './business-keys.ts';
import type { Served } from './facts.ts';
import { Locks } from './locks.ts';
import type { Happening } from './trace.ts';

/** All of a value as text. The order of the entries of an object, a Map or a Set is left out. */
export const snapshot = (state: unknown): string =>
  inspect(state, {
    depth: Infinity,
    maxArrayLength: Infinity,
    maxStringLength: Infinity,
    breakLength: Infinity,
    sorted: true,
    getters: true,
  });

/** What all the runs of one schedule have in common. */
export class Shared {
  readonly businessKeys = new BusinessKeys();
  readonly locks = new Locks();
  /** The seeds of the keys under which a step has succeeded. Runs with one business id send the same key. */
  readonly succeeded = new Set<string>();
  /** The results of transactional steps, by the seed of their key. */
  readonly committed = new Map<string, Served>();
  /** What happened to all runs, in order. */
  readonly trace: Happening[] = [];

  /** Whether an ordinary read could have lagged. The order of all runs' effects decides which are too new for it to see. */
  isOrderRead = false;

  constructor(readonly fakes: Fakes | undefined) {}
}
