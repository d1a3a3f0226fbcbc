import type { Json } from '../../core/json.ts';
import { JqError } from '../errors.ts';
import { isOpaque } from '../opaque.ts';
import { toJson } from '../values/to-json.ts';
import { LIMITS, exhaust, spend, spendOnText, used } from './budget.ts';
import { collect } from './filter.ts';
import type { Filter } from './filter.ts';
import { ROOT } from './frame.ts';
import { Raised } from './signals.ts';

export interface Environment {
  variable(name: string): Json;
  /** Milliseconds since the epoch. */
  now(): number;
  /** False if every number is a double, and so may be rounded. It is asked only when that would change a result. */
  keepsDigits?(): boolean;
}

/**
 * Wraps an exception from the environment, so that the handlers here do not catch it even if it is a JqError or a
 * RangeError.
 */
class EnvironmentFailure extends Error {}

/** Below this allocation, a result cannot be deep or repetitive enough to need checking. */
const UNCHECKED_BYTES = 400;

let current: Environment | undefined;

export function callEnvironment<T>(read: (environment: Environment) => T): T {
  try {
    return read(current as Environment);
  } catch (cause) {
    throw new EnvironmentFailure('the environment failed', { cause });
  }
}

/** Runs a filter with a fresh budget. The environment may itself run programs, so the outer state is put back. */
export function evaluate(filter: Filter, input: Json, environment: Environment): Json[] {
  const outer = current;
  const { steps, bytes, depth } = used;
  current = environment;
  used.steps = used.bytes = used.depth = 0;
  try {
    const results = filter.one ? [filter.one(input, ROOT)] : collect(filter, input, ROOT);
    if (used.bytes > UNCHECKED_BYTES) payForResult(results, 0);
    return results;
  } catch (thrown) {
    return rethrow(thrown);
  } finally {
    current = outer;
    used.steps = steps;
    used.bytes = bytes;
    used.depth = depth;
  }
}

function rethrow(thrown: unknown): never {
  if (thrown instanceof EnvironmentFailure) throw thrown.cause;
  // The count of depth is an estimate, and the caller may have used much of the stack already.
  if (thrown instanceof RangeError) exhaust('overflowed the stack');
  if (!(thrown instanceof Raised)) throw thrown;
  const { value } = thrown;
  payForResult(value, 1);
  throw new JqError(typeof value === 'string' ? value : `${toJson(value)} (not a string)`, value);
}

/**
 * Charges for the result at its expanded size. Shared structure is cheap to build, but the caller will walk every
 * repetition.
 */
function payForResult(value: Json, depth: number): void {
  if (typeof value === 'string') return spendOnText(value);
  spend(1);
  if (typeof value !== 'object' || value === null || isOpaque(value)) return;
  if (depth > LIMITS.resultDepth) exhaust(`gave a value nested more than ${LIMITS.resultDepth} levels deep`);
  if (Array.isArray(value)) for (const element of value) payForResult(element, depth + 1);
  else {
    for (const key of Object.keys(value)) {
      spendOnText(key);
      payForResult(value[key] as Json, depth + 1);
    }
  }
}
