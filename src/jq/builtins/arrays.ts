import type { Json } from '../../core/json.ts';
import { arrayOf } from '../compile/construction.ts';
import { pipe } from '../compile/control.ts';
import { CHILDREN } from '../compile/navigation.ts';
import { allocateArray, allocateElements, spend } from '../runtime/budget.ts';
import { IDENTITY, collect, computing } from '../runtime/filter.ts';
import type { Emit, Filter } from '../runtime/filter.ts';
import { raise } from '../runtime/signals.ts';
import { elementsOf, index } from '../values/access.ts';
import { reject } from '../values/describe.ts';
import { Draft } from '../values/draft.ts';
import { kindOf } from '../values/kinds.ts';
import { compare } from '../values/order.ts';
import { lengthOf } from './basics.ts';
import { generator, pure } from './define.ts';
import type { Builtin, Builtins } from './define.ts';

export const map = (transform: Filter): Filter => arrayOf(pipe(CHILDREN, transform));

function sum(source: Filter): Filter {
  return computing((input, frame) => {
    const draft = new Draft();
    let total: Json = null;
    source.values(input, frame, (item) => (total = draft.add(total, item)));
    return total;
  });
}

interface Keyed {
  key: Json;
  item: Json;
}

/** A builtin that arranges an array by what a filter gives for each element, or by the elements themselves. */
function keyed(errorText: string, arrange: (entries: Keyed[]) => Json): Builtin {
  return (by = IDENTITY) =>
    computing((input, frame) => {
      if (!Array.isArray(input)) reject(input, errorText);
      allocateArray(input.length);
      spend(input.length);
      return arrange(input.map((item) => ({ key: by.one ? by.one(item, frame) : collect(by, item, frame), item })));
    });
}

const sorted = (entries: Keyed[]): Keyed[] =>
  // In jq NaN is less than itself. Two NaNs count as equal here, since an inconsistent order would make the result
  // depend on V8's sort.
  entries.sort((a, b) => (Number.isNaN(a.key) && Number.isNaN(b.key) ? (spend(1), 0) : compare(a.key, b.key)));

function grouped(entries: Keyed[]): Json[][] {
  const groups: Json[][] = [];
  let previous: Keyed | undefined;
  for (const entry of sorted(entries)) {
    if (previous && compare(previous.key, entry.key) === 0) groups.at(-1)?.push(entry.item);
    else {
      allocateArray(1);
      groups.push([entry.item]);
    }
    previous = entry;
  }
  return groups;
}

const UNSORTABLE = 'cannot be sorted, as it is not an array';
const sort = keyed(UNSORTABLE, (entries) => sorted(entries).map(({ item }) => item));
const unique = keyed(UNSORTABLE, (entries) => grouped(entries).map((group) => group[0] as Json));

function extreme(beats: (order: number) => boolean): Builtin {
  return keyed('cannot be iterated over', (entries) => {
    if (entries.length === 0) return null;
    return entries.reduce((best, entry) => (beats(compare(entry.key, best.key)) ? entry : best)).item;
  });
}

// Of equal elements, `min` gives the first and `max` the last.
const min = extreme((order) => order < 0);
const max = extreme((order) => order >= 0);

function flatten(input: Json, depth: Json = Infinity): Json[] {
  if (compare(depth, 0) < 0) raise('flatten depth must not be negative');
  if (typeof depth !== 'number') reject(depth, 'is not a depth to flatten to');
  const flat: Json[] = [];
  const open = [elementsOf(input).values()];
  for (let top; (top = open.at(-1));) {
    const { done, value } = top.next();
    if (done) open.pop();
    else if (open.length - 1 !== depth && kindOf(value) === 'array') open.push(elementsOf(value).values());
    else {
      allocateElements(1);
      flat.push(value);
    }
  }
  return flat;
}

function tabulate(length: number, element: (position: number) => Json): Json[] {
  spend(Math.ceil(length) || 0);
  allocateArray(length || 0);
  const array = [];
  for (let position = 0; position < length; position++) array.push(element(position));
  return array;
}

function reverse(input: Json): Json {
  const length = lengthOf(input);
  return tabulate(length, (position) => index(input, length - 1 - position));
}

function transpose(input: Json): Json {
  const rows = elementsOf(input);
  const width = rows.reduce((widest: number, row) => Math.max(widest, lengthOf(row)), 0);
  return tabulate(width, (column) => tabulate(rows.length, (row) => index(rows[row] as Json, column)));
}

/** Counts through the choices like an odometer. */
function product(emit: Emit<Json>, input: Json): void {
  const wheels: { choices: Json[]; position: number }[] = [];
  for (let position = 0, length = lengthOf(input); position < length; position++) {
    const choices = elementsOf(index(input, position));
    if (choices.length === 0) return;
    wheels.push({ choices, position: 0 });
  }
  for (;;) {
    spend(1 + wheels.length);
    allocateArray(wheels.length);
    emit(wheels.map(({ choices, position }) => choices[position] as Json));
    const turning = wheels.findLast((wheel) => (wheel.position = (wheel.position + 1) % wheel.choices.length) > 0);
    if (!turning) return;
  }
}

function binarySearch(input: Json, target: Json): number {
  if (!Array.isArray(input)) reject(input, 'cannot be searched from');
  let [low, high] = [0, input.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const order = compare(target, input[middle] as Json);
    if (order === 0) return middle;
    if (order < 0) high = middle;
    else low = middle + 1;
  }
  return -1 - low;
}

export const ARRAYS: Builtins = {
  'map/1': map,
  'add/0': () => sum(CHILDREN),
  'add/1': sum,
  'sort/0': sort,
  'sort_by/1': sort,
  'group_by/1': keyed(UNSORTABLE, grouped),
  'unique/0': unique,
  'unique_by/1': unique,
  'min/0': min,
  'min_by/1': min,
  'max/0': max,
  'max_by/1': max,
  'flatten/0': pure(flatten),
  'flatten/1': pure(flatten),
  'reverse/0': pure(reverse),
  'transpose/0': pure(transpose),
  'bsearch/1': pure(binarySearch),
  'combinations/0': generator(product),
  'combinations/1': generator((emit, input, count) => {
    if (typeof count !== 'number') raise('Range bounds must be numeric');
    product(
      emit,
      tabulate(Math.max(0, count), () => input),
    );
  }),
};
