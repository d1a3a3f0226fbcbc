import type { Json } from '../../core/json.ts';
import { brief } from '../values/describe.ts';
import { allocateArray, spend } from './budget.ts';
import { raise } from './signals.ts';

interface Trail {
  readonly before: Trail | undefined;
  readonly key: Json;
}

/** A value together with the way to it, which is what flows through `path(f)` and the left side of an assignment. */
export interface Place {
  readonly value: Json;
  readonly trail: Trail | undefined;
  /** What is really at the end of the trail. It differs from `value` once a filter has computed something new. */
  readonly found: Json | undefined;
}

export const rootPlace = (value: Json): Place => ({ value, trail: undefined, found: value });

export function childPlace(place: Place, key: Json, value: Json): Place {
  return { value, trail: { before: place.trail, key }, found: value };
}

export const isComputed = (place: Place): boolean => !Object.is(place.value, place.found);

export function pathOf(place: Place): Json[] {
  if (isComputed(place)) raise(`Invalid path expression with result ${brief(place.value)}`);
  const path = [];
  for (let trail = place.trail; trail; trail = trail.before) path.push(trail.key);
  spend(path.length);
  allocateArray(path.length);
  return path.reverse();
}
