import { setMember } from '../../core/json.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { allocateArray, allocateObject, spendOnText } from '../runtime/budget.ts';
import { applying, collect, combinations, computing, editOf, generating, onesOf } from '../runtime/filter.ts';
import type { Edit, Filter, One } from '../runtime/filter.ts';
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
  spendOnText(key);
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
  const [first, second, editFirst] = [left.one, right.one, editOf(left)];
  if (!first || !second || !editFirst) {
    return generating((input, frame, emit) =>
      right.values(input, frame, (b) => left.values(input, frame, (a) => emit(apply(a, b)))),
    );
  }
  const one: One = (input, frame) => {
    const b = second(input, frame);
    return apply(first(input, frame), b);
  };
  const append: Edit = (input, frame, draft) => {
    const b = draft.release(second(input, frame));
    return draft.add(editFirst(input, frame, draft), b);
  };
  return computing(one, operator === '+' ? append : undefined);
}
