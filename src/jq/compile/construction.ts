import { setMember } from '../../core/json.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { allocateArray, allocateObject, spendOnKey } from '../runtime/budget.ts';
import { editOf, withEditAfter } from '../runtime/editing.ts';
import { applying, collect, combinations, computing, generating, onesOf } from '../runtime/filter.ts';
import type { Filter, One } from '../runtime/filter.ts';
import { raise } from '../runtime/signals.ts';
import type { Arithmetic, Comparison } from '../syntax/ast.ts';
import { OPERATORS } from '../values/arithmetic.ts';
import { describe } from '../values/describe.ts';
import { concatenate } from '../values/text.ts';

export function arrayOf(items: Filter): Filter {
  const { one } = items;
  if (!one) return computing((input, frame) => collect(items, input, frame));
  return computing((input, frame) => {
    allocateArray(1);
    return [one(input, frame)];
  });
}

export function asKey(key: Json): string {
  if (typeof key !== 'string') raise(`Cannot use ${describe(key)} as object key`);
  spendOnKey(key);
  return key;
}

/** `parts` alternates keys and values. */
export function objectOf(parts: readonly Filter[]): Filter {
  const ones = onesOf(parts);
  if (ones) {
    return computing((input, frame) => {
      allocateObject(ones.length / 2);
      const object: JsonObject = {};
      for (let part = 0; part < ones.length; part += 2) {
        const key = (ones[part] as One)(input, frame);
        const value = (ones[part + 1] as One)(input, frame);
        setMember(object, asKey(key), value);
      }
      return object;
    });
  }
  return generating((input, frame, emit) =>
    combinations(parts, input, frame, (chosen) => {
      allocateObject(chosen.length / 2);
      const object: JsonObject = {};
      for (let part = 0; part < chosen.length; part += 2) {
        setMember(object, asKey(chosen[part] as Json), chosen[part + 1] as Json);
      }
      emit(object);
    }),
  );
}

/** Joins filters that each give strings. */
export function template(parts: readonly Filter[]): Filter {
  return applying(parts, (_input, ...pieces) => (pieces as string[]).reduce(concatenate, ''));
}

/** As in jq, the right side is evaluated first and varies slowest. */
export function binary(operator: Arithmetic | Comparison, left: Filter, right: Filter): Filter {
  const apply = OPERATORS[operator];
  const [first, second] = [left.one, right.one];
  const filter =
    first && second
      ? computing((input, frame) => {
          const b = second(input, frame);
          return apply(first(input, frame), b);
        })
      : generating((input, frame, emit) =>
          right.values(input, frame, (b) => left.values(input, frame, (a) => emit(apply(a, b)))),
        );
  if (operator !== '+' && operator !== '*') return filter;
  const editLeft = editOf(left);
  return withEditAfter(filter, right, (b, input, frame, draft, emit) => {
    draft.release(b);
    editLeft(input, frame, draft, (a) => emit(operator === '+' ? draft.add(a, b) : draft.multiply(a, b)));
  });
}
