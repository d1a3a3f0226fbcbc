import type { Json, JsonObject } from '../../core/json.ts';
import { refuseOpaque } from '../opaque.ts';
import { spend } from '../runtime/budget.ts';

export type Kind = 'null' | 'boolean' | 'number' | 'string' | 'array' | 'object';
export type JsonContainer = Json[] | JsonObject;

/** As in jq, an operation on anything nested deeper raises an ordinary error. */
export const MAX_VALUE_DEPTH = 10_000;

/** Listing the keys of a large object is several times slower than visiting an array. */
const STEPS_PER_KEY = 2;

export function kindOf(value: Json): Kind {
  if (value === null) return 'null';
  if (typeof value === 'bigint') return 'number';
  refuseOpaque(value);
  return Array.isArray(value) ? 'array' : (typeof value as Kind);
}

export function isTruthy(value: Json): boolean {
  refuseOpaque(value);
  return value !== null && value !== false;
}

export const isContainer = (value: Json): value is JsonContainer => typeof value === 'object' && value !== null;

export function keysOf(object: JsonObject): string[] {
  const keys = Object.keys(object);
  spend(1 + keys.length * STEPS_PER_KEY);
  return keys;
}

export function childrenOf(container: JsonContainer): Json[] {
  return Array.isArray(container) ? container : keysOf(container).map((key) => container[key] as Json);
}
