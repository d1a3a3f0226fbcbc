import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import { type Json, mapStrings } from './json.ts';
import { isNumeric, type Numeric } from './numbers.ts';
import { PositionIndex } from './position-index.ts';

/**
 * Hashes a seed into a key in the form of a UUID, which every provider accepts. Runs store seeds, and hash them only on
 * demand.
 */
export function keyOf(seed: string): string {
  const hex = bytesToHex(sha256(utf8ToBytes(seed)).subarray(0, 16));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-a${hex.slice(17, 20)}-${hex.slice(20)}`;
}

/** A number in [0, 1) that depends on the seed alone. */
export function fractionOf(seed: string): number {
  return parseInt(bytesToHex(sha256(utf8ToBytes(seed)).subarray(0, 6)), 16) / 2 ** 48;
}

/** How many times each position was undone: its epoch. Positions that never were are left out. */
export type Epochs = Record<string, number>;

export const epochIndex = new PositionIndex<number>((position) => position);

/** The sum of the epochs of a position and its ancestors, since steps inside an undone task need new keys too. */
export function epochAt(epochs: Epochs | undefined, position: string): number {
  if (!epochs) return 0;
  let sum = 0;
  for (let end = position.length; end > 0; end = position.lastIndexOf('/', end - 1)) {
    sum += epochs[position.slice(0, end)] ?? 0;
  }
  return sum;
}

/** A missing id would give every run the same key, and every customer but the first a free order. */
export const isBusinessId = (id: unknown): id is string | Numeric =>
  (typeof id === 'string' && id !== '') || isNumeric(id);

/** A business key: the name that all runs know it by, and its generation, which counts how often it was undone. */
export interface SharedKey {
  name: string;
  undone: number;
  /** This call's id in the key's `KeyUsers`. Absent in runs from before that record existed. */
  user?: string;
  /** When some run first used the key. */
  since?: number;
  /** When the provider first turned the key away, in a call that has ended. */
  turnedAwayAt?: number;
  /** The call has been made, and is not known to have succeeded. */
  isUnconfirmed?: boolean;
}

export interface Key {
  seed: string;
  shared?: SharedKey;
}

const REFUSALS = '/:refused';

/**
 * A pseudo-position whose epoch counts the refusals of the step at `position`. The step's own epoch is not used, since
 * raising that also invalidates its undos.
 */
export const refusalsAt = (position: string): string => position + REFUSALS;

/** The position of the step, if `counter` is from `refusalsAt`. */
export const refusedIn = (counter: string): string | undefined =>
  counter.endsWith(REFUSALS) ? counter.slice(0, -REFUSALS.length) : undefined;

/** What a step's refusals add to its seed. */
export function refusalSuffix(epochs: Epochs | undefined, position: string): string {
  const refusals = epochs?.[refusalsAt(position)];
  return refusals ? `~${refusals}` : '';
}

/** How many refusals `refusalSuffix` has added to this seed. */
export const refusalsIn = (seed: string): number => Number(/~(\d+)$/.exec(seed)?.[1] ?? 0);

export const withoutRefusals = (seed: string): string => seed.replace(/~\d+$/, '');

/** Replaces the old idempotency key with the new one wherever the input quotes it. */
export function withKey(input: Json, oldSeed: string, newSeed: string): Json {
  const [before, after] = [keyOf(oldSeed), keyOf(newSeed)];
  return mapStrings(input, (text) => text.replaceAll(before, after));
}

/** Whether the step sends one request and nothing else, so that a refusal means that nothing was done. */
export const isBuiltInCall = (step: string): boolean =>
  ['http', 'openapi', 'grpc', 'asyncapi', 'mcp', 'a2a'].includes(step);

/** The seed of a business key is its name and generation. Any other seed contains a position. */
export function businessKeyIn(seed: string): { name: string; undone: number } | undefined {
  const [, name, undone] = /^([^/]+)@(\d+)$/.exec(seed) ?? [];
  return name === undefined ? undefined : { name, undone: Number(undone) };
}
