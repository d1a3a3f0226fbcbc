import { isObject, member } from '../../core/json.ts';
import type { Json } from '../../core/json.ts';
import { spend } from '../runtime/budget.ts';
import { IDENTITY, applying, constant, navigating } from '../runtime/filter.ts';
import type { Emit, Filter, Mode, One } from '../runtime/filter.ts';
import { Raised, attempt } from '../runtime/signals.ts';
import { cannotIndex, cannotIterate, index, lookUp } from '../values/access.ts';
import { keysOf } from '../values/kinds.ts';

/** `target[key]`. With `optional`, a failure of this lookup gives nothing; failures inside `target` still count. */
export function indexing(target: Filter, key: Filter, optional: boolean, shortcut?: One): Filter {
  const { one: oneTarget } = target;
  const { one: oneKey } = key;
  const one: One | undefined =
    oneTarget &&
    oneKey &&
    ((input, frame) => {
      const name = oneKey(input, frame);
      return index(oneTarget(input, frame), name);
    });
  return navigating(
    (mode) => {
      const targets = mode.stream(target);
      return (input, frame, emit) =>
        key.values(mode.value(input), frame, (name) =>
          targets(input, frame, (parent) => {
            mode.enter(parent, name);
            const container = mode.value(parent);
            // Only a slice, whose key is an object, can raise an error here.
            const value = optional && isObject(name) ? attempt(() => lookUp(container, name)) : lookUp(container, name);
            if (value !== undefined && !(value instanceof Raised)) emit(mode.child(parent, name, value));
            else if (!optional) cannotIndex(container, name);
          }),
        );
    },
    !optional && (shortcut ?? one),
  );
}

/** `target.name`, the commonest expression of all. */
export function field(target: Filter, name: string, optional: boolean): Filter {
  const read = (value: Json): Json => (isObject(value) ? (member(value, name) ?? null) : index(value, name));
  const { one } = target;
  const shortcut: One | undefined = target === IDENTITY ? read : one && ((input, frame) => read(one(input, frame)));
  return indexing(target, constant(name), optional, shortcut);
}

export function slicing(target: Filter, from: Filter, to: Filter, optional: boolean): Filter {
  const bounds = applying([to, from], (_input, end, start) => ({ start, end }));
  return indexing(target, bounds, optional);
}

/** Emits the children of `parent`; returns false if it is not a container. */
export function eachChild<T>(mode: Mode<T>, parent: T, emit: Emit<T>): boolean {
  mode.enter(parent);
  const value = mode.value(parent);
  if (Array.isArray(value)) {
    for (let position = 0; position < value.length; position++) {
      spend(1);
      emit(mode.child(parent, position, value[position] as Json));
    }
  } else if (isObject(value)) {
    for (const key of keysOf(value)) emit(mode.child(parent, key, value[key] as Json));
  } else return false;
  return true;
}

export function iterating(target: Filter, optional: boolean): Filter {
  return navigating((mode) => {
    const targets = mode.stream(target);
    return (input, frame, emit) =>
      targets(input, frame, (parent) => {
        if (!eachChild(mode, parent, emit) && !optional) cannotIterate(mode.value(parent));
      });
  });
}

export const CHILDREN = iterating(IDENTITY, false);
