import type { Json } from '../../core/json.ts';
import { refuseOpaque } from '../opaque.ts';
import { applying, combinations, generating } from '../runtime/filter.ts';
import type { Emit, Filter } from '../runtime/filter.ts';

/** Builds the filter for one call from its compiled arguments. */
export type Builtin = (...args: Filter[]) => Filter;

/** Builtins by `name/arity`. */
export type Builtins = Record<string, Builtin>;

/** Most builtins branch on the kinds of their input and arguments, and an opaque value has no kind. */
function refuseOpaqueAmong(input: Json, values: Json[]): void {
  refuseOpaque(input);
  for (const value of values) refuseOpaque(value);
}

/** A function of values. Where arguments have several outputs the last varies slowest, as in jq's C functions. */
export function pure(apply: (input: Json, ...args: Json[]) => Json): Builtin {
  return (...args) =>
    applying(args, (input, ...values) => {
      refuseOpaqueAmong(input, values);
      return apply(input, ...values);
    });
}

/** A generator that takes values. The first argument varies slowest, as with `def f($a; $b)`. */
export function generator(generate: (emit: Emit<Json>, input: Json, ...args: Json[]) => void): Builtin {
  return (...args) =>
    generating((input, frame, emit) =>
      combinations(args, input, frame, (values) => {
        refuseOpaqueAmong(input, values);
        generate(emit, input, ...values);
      }),
    );
}
