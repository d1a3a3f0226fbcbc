import type { Json } from '../../core/json.ts';
import { applying, combinations, generating } from '../runtime/filter.ts';
import type { Emit, Filter } from '../runtime/filter.ts';

/** Builds the filter for one call from its compiled arguments. */
export type Builtin = (...args: Filter[]) => Filter;

/** Builtins by `name/arity`. */
export type Builtins = Record<string, Builtin>;

/** A function of values. Where arguments have several outputs the last varies slowest, as in jq's C functions. */
export function pure(apply: (input: Json, ...args: Json[]) => Json): Builtin {
  return (...args) => applying(args, apply);
}

/** A generator that takes values. The first argument varies slowest, as with `def f($a; $b)`. */
export function generator(generate: (emit: Emit<Json>, input: Json, ...args: Json[]) => void): Builtin {
  return (...args) =>
    generating((input, frame, emit) => combinations(args, input, frame, (values) => generate(emit, input, ...values)));
}
