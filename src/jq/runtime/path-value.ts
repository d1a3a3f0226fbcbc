import type { Json } from '../../core/json.ts';
import { brief } from '../values/describe.ts';
import { allocateArray, spend } from './budget.ts';
import { raise } from './signals.ts';

interface PathLink {
  readonly before: PathLink | undefined;
  readonly key: Json;
}

/** A value together with its path. These flow through `path(f)` and the left side of an assignment. */
export interface PathValue {
  readonly value: Json;
  readonly link: PathLink | undefined;
  /** The value that is really at the path. It differs from `value` once a filter has computed something new. */
  readonly found: Json | undefined;
}

export const rootPathValue = (value: Json): PathValue => ({ value, link: undefined, found: value });

export function childPathValue(item: PathValue, key: Json, value: Json): PathValue {
  return { value, link: { before: item.link, key }, found: value };
}

export const isComputed = (item: PathValue): boolean => !Object.is(item.value, item.found);

export function pathOf(item: PathValue): Json[] {
  if (isComputed(item)) raise(`Invalid path expression with result ${brief(item.value)}`);
  const path = [];
  for (let link = item.link; link; link = link.before) path.push(link.key);
  spend(path.length);
  allocateArray(path.length);
  return path.reverse();
}
