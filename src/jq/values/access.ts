import { isObject, member } from '../../core/json.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { isNumeric, type Numeric } from '../../core/numbers.ts';
import { refuseOpaque } from '../opaque.ts';
import { allocateArray, spend, spendOnKey } from '../runtime/budget.ts';
import { raise } from '../runtime/signals.ts';
import { describe } from './describe.ts';
import { MAX_VALUE_DEPTH, childrenOf, isContainer, kindOf } from './kinds.ts';
import { equal } from './order.ts';
import { codePointLength, sliceCodePoints } from './text.ts';

export function cannotIndex(target: Json, key: Json): never {
  raise(`Cannot index ${kindOf(target)} with ${describe(key)}`);
}

export function cannotIterate(target: Json): never {
  raise(`Cannot iterate over ${describe(target)}`);
}

/** `.[key]`, or undefined where that is an error. A slice is a key of the form `{start, end}`. */
export function lookUp(target: Json, key: Json): Json | undefined {
  if (typeof key === 'string') {
    spendOnKey(key);
    return isObject(target) ? (member(target, key) ?? null) : target === null ? null : undefined;
  }
  if (isNumeric(key)) {
    if (Array.isArray(target)) return target[positionIn(target, key)] ?? null;
    refuseOpaque(target);
    return target === null ? null : undefined;
  }
  refuseOpaque(target);
  refuseOpaque(key);
  if (Array.isArray(key)) return Array.isArray(target) ? occurrences(target, key) : undefined;
  return isObject(key) ? slice(target, key) : undefined;
}

export function index(target: Json, key: Json): Json {
  const value = lookUp(target, key);
  return value === undefined ? cannotIndex(target, key) : value;
}

export function positionIn(array: Json[], key: Numeric): number {
  const position = Math.trunc(Number(key));
  return position < 0 ? position + array.length : position;
}

/** The whole positions that a slice covers: fractions widen it, and null or NaN leaves that end open. */
export function sliceBounds(key: JsonObject, length: number): [from: number, to: number] {
  const bound = (name: string, open: number): number => {
    const value = member(key, name);
    if (value === null || Number.isNaN(value)) return open;
    refuseOpaque(value ?? null);
    if (!isNumeric(value)) raise('Array/string slice indices must be integers');
    return Math.min(length, Math.max(0, Number(value) + (value < 0 ? length : 0)));
  };
  const from = Math.floor(bound('start', 0));
  return [from, Math.max(from, Math.ceil(bound('end', length)))];
}

function slice(target: Json, key: JsonObject): Json | undefined {
  if (typeof target === 'string') {
    const length = codePointLength(target);
    return sliceCodePoints(target, length, ...sliceBounds(key, length));
  }
  if (!Array.isArray(target)) return target === null ? null : undefined;
  const [from, to] = sliceBounds(key, target.length);
  allocateArray(to - from);
  return target.slice(from, to);
}

function occurrences(array: Json[], run: Json[]): number[] {
  const starts = [];
  for (let start = 0; run.length > 0 && start + run.length <= array.length; start++) {
    const matches = run.every((element, offset) => {
      spend(1);
      return equal(array[start + offset] as Json, element);
    });
    if (matches) starts.push(start);
  }
  allocateArray(starts.length);
  return starts;
}

/** The outputs of `.[]`, charged to the budget. The result may be the input itself, so it must not be changed. */
export function elementsOf(value: Json): Json[] {
  if (!isContainer(value)) cannotIterate(value);
  const elements = childrenOf(value);
  spend(elements.length);
  return elements;
}

export function asPath(path: Json): Json[] {
  refuseOpaque(path);
  if (!Array.isArray(path)) raise('Path must be specified as an array');
  if (path.length > MAX_VALUE_DEPTH) raise('Path too deep');
  spend(path.length);
  return path;
}

export const getPath = (root: Json, path: Json[]): Json => path.reduce(index, root);
