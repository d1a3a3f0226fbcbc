import type { Json } from '../../core/json.ts';
import { isNumeric } from '../../core/numbers.ts';
import { brief } from '../values/describe.ts';
import type { Draft } from '../values/draft.ts';
import { allocateArray, allocateElements, descend, spend, used } from './budget.ts';
import type { Frame } from './frame.ts';
import { childPathValue, isComputed, pathOf, rootPathValue, type PathValue } from './path-value.ts';
import { raise, stoppable } from './signals.ts';

export type Emit<T> = (output: T) => void;
/** Calls `emit` with each output. What it returns matters only in tail position (see compile/functions.ts). */
export type Stream<T> = (input: T, frame: Frame, emit: Emit<T>) => unknown;
export type One = (input: Json, frame: Frame) => Json;
export type Edit = (input: Json, frame: Frame, draft: Draft, emit: Emit<Json>) => void;

/** A compiled expression, in each of the ways it can run. */
export interface Filter {
  readonly values: Stream<Json>;
  readonly paths: Stream<PathValue>;
  /** Present when there is always exactly one output, or an error. */
  readonly one: One | undefined;
  /** Like `values`, for a caller that is done with the input: containers that the draft owns may change in place. */
  readonly edit: Edit | undefined;
}

/** Lets a construct be written once for both plain values and path expressions. */
export interface Mode<T> {
  stream(filter: Filter): Stream<T>;
  /** The output of a filter that has `one`. */
  only(filter: Filter, input: T, frame: Frame): T;
  value(item: T): Json;
  /** Puts a computed value where `item` was. */
  replace(item: T, value: Json): T;
  child(item: T, key: Json, value: Json): T;
  /** Raises unless the children of `item` have paths. Without a key, the access is an iteration. */
  enter(item: T, key?: Json): void;
}

const VALUES_MODE: Mode<Json> = {
  stream: (filter) => filter.values,
  only: (filter, input, frame) => (filter.one as One)(input, frame),
  value: (item) => item,
  replace: (_item, value) => value,
  child: (_item, _key, value) => value,
  enter: () => {},
};

const PATHS_MODE: Mode<PathValue> = {
  stream: (filter) => filter.paths,
  only(filter, input, frame) {
    let output = input;
    filter.paths(input, frame, (item) => (output = item));
    return output;
  },
  value: (item) => item.value,
  replace: ({ link, found }, value) => ({ value, link, found }),
  child: childPathValue,
  enter(item, key) {
    if (!isComputed(item)) return;
    const access = key === undefined ? 'iterate through' : `access element ${brief(key)} of`;
    raise(`Invalid path expression near attempt to ${access} ${brief(item.value)}`);
  },
};

/** A filter that may pass on parts of its input, and so works as a path expression. */
export function navigating(build: <T>(mode: Mode<T>) => Stream<T>, one?: One | false): Filter {
  if (!one) return { values: build(VALUES_MODE), paths: build(PATHS_MODE), one: undefined, edit: undefined };
  return { values: (input, frame, emit) => emit(one(input, frame)), paths: build(PATHS_MODE), one, edit: undefined };
}

/** A filter that computes any number of new values. */
export function generating(values: Stream<Json>, one?: One): Filter {
  const paths: Stream<PathValue> = (item, frame, emit) =>
    values(item.value, frame, (value) => emit(PATHS_MODE.replace(item, value)));
  return { values, paths, one, edit: undefined };
}

/** A filter that computes exactly one new value. */
export function computing(one: One): Filter {
  return generating((input, frame, emit) => emit(one(input, frame)), one);
}

export const IDENTITY: Filter = {
  ...navigating(
    () => (input, _frame, emit) => emit(input),
    (input) => input,
  ),
  edit: (input, _frame, _draft, emit) => emit(input),
};

/** `read` gives the value as the running evaluation sees it. */
export function constant(value: Json, read = (): Json => value): Filter {
  const filter = computing(read);
  if (typeof value !== 'string' && !isNumeric(value)) return filter;
  // A literal that happens to equal the input is still not a path to it: `"a" | del("a")` is an error.
  return { ...filter, paths: ({ link }, _frame, emit) => emit({ value: read(), link, found: undefined }) };
}

export function onesOf(filters: readonly Filter[]): One[] | undefined {
  return filters.every((filter) => filter.one) ? filters.map((filter) => filter.one as One) : undefined;
}

export function collect(filter: Filter, input: Json, frame: Frame): Json[] {
  const outputs: Json[] = [];
  allocateArray(0);
  filter.values(input, frame, (output) => {
    allocateElements(1);
    outputs.push(output);
  });
  return outputs;
}

export function collectPaths(filter: Filter, input: Json, frame: Frame): Json[][] {
  const paths: Json[][] = [];
  filter.paths(rootPathValue(input), frame, (item) => paths.push(pathOf(item)));
  return paths;
}

export function firstOutput(filter: Filter, input: Json, frame: Frame): Json | undefined {
  if (filter.one) return filter.one(input, frame);
  let first: Json | undefined;
  stoppable((stop) =>
    filter.values(input, frame, (output) => {
      first = output;
      stop();
    }),
  );
  return first;
}

/** Visits every combination of the filters' outputs; the first filter varies slowest. The array is reused. */
export function combinations(filters: readonly Filter[], input: Json, frame: Frame, visit: Emit<Json[]>): void {
  const chosen: Json[] = [];
  const choose = (from: number): void => {
    let position = from;
    for (let one; (one = filters[position]?.one); position++) chosen[position] = one(input, frame);
    spend(1 + position - from);
    const filter = filters[position];
    if (!filter) return visit(chosen);
    const depth = descend(1);
    filter.values(input, frame, (output) => {
      chosen[position] = output;
      choose(position + 1);
    });
    used.depth = depth;
  };
  choose(0);
}

/** Applies a function to each combination of its operands; as in jq's operators, the last one varies slowest. */
export function applying(operands: readonly Filter[], apply: (input: Json, ...operands: Json[]) => Json): Filter {
  const ones = onesOf(operands);
  if (!ones) {
    const reversed = operands.toReversed();
    return generating((input, frame, emit) =>
      combinations(reversed, input, frame, (chosen) => emit(apply(input, ...chosen.toReversed()))),
    );
  }
  const [only] = ones;
  if (!only) return computing((input) => apply(input));
  if (ones.length === 1) return computing((input, frame) => apply(input, only(input, frame)));
  ones.reverse();
  return computing((input, frame) => apply(input, ...ones.map((one) => one(input, frame)).reverse()));
}
