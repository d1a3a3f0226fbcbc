import { isObject, setMember } from '../../core/json.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { pipe } from '../compile/control.ts';
import { iterating } from '../compile/navigation.ts';
import { allocateArray, allocateElements, allocateObject, descend, spend, used } from '../runtime/budget.ts';
import { IDENTITY, computing, firstOutput, navigating } from '../runtime/filter.ts';
import type { Emit, Filter, Mode } from '../runtime/filter.ts';
import type { Frame } from '../runtime/frame.ts';
import { Jump, Raised, signal } from '../runtime/signals.ts';
import { isTruthy, keysOf } from '../values/kinds.ts';
import { select } from './basics.ts';
import type { Builtins } from './define.ts';

/** One level of a recursion: it may `emit` outputs and `recur` on further items, in any order. */
type RecursionStep<T> = (item: T, emit: Emit<T>, recur: Emit<T>) => void;

/** How many levels run on the native stack, and what each counts for in the budget's depth. */
const LAZY_LEVELS = 32;
const DEPTH_PER_LEVEL = 3;
const STEPS_PER_VISIT = 4;

/** Recurses depth first to any depth. The first levels are lazy, so a step there may have endless outputs. */
function unfold<T>(step: RecursionStep<T>, start: T, emit: Emit<T>, level = 0): void {
  if (level === LAZY_LEVELS) return unfoldEagerly(step, start, emit);
  spend(1);
  const depth = descend(DEPTH_PER_LEVEL);
  step(start, emit, (item) => unfold(step, item, emit, level + 1));
  used.depth = depth;
}

/**
 * Recurses without the native stack. Each step runs to its end first, and its outputs, recursions and any error or
 * `break` are then replayed in order.
 */
function unfoldEagerly<T>(step: RecursionStep<T>, start: T, emit: Emit<T>): void {
  const agenda: (() => void)[] = [];
  const { depth } = used;
  const expand = (item: T): void => {
    const actions: (() => void)[] = [];
    const plan = (action: Emit<T>) => (value: T) => {
      spend(STEPS_PER_VISIT);
      actions.push(() => action(value));
    };
    try {
      step(item, plan(emit), plan(expand));
    } catch (thrown) {
      if (!(thrown instanceof Raised || thrown instanceof Jump)) throw thrown;
      used.depth = depth;
      actions.push(() => signal(thrown));
    }
    spend(1);
    for (let action; (action = actions.pop());) agenda.push(action);
  };
  expand(start);
  for (let action; (action = agenda.pop());) action();
}

function recursive(stepFor: <T>(mode: Mode<T>, frame: Frame) => RecursionStep<T>): Filter {
  return navigating((mode) => (input, frame, emit) => unfold(stepFor(mode, frame), input, emit));
}

function recurse(children: Filter): Filter {
  return recursive((mode, frame) => (item, emit, recur) => {
    emit(item);
    mode.stream(children)(item, frame, recur);
  });
}

export const DESCENDANTS = recurse(iterating(IDENTITY, true));

function loopWhile(condition: Filter, update: Filter): Filter {
  return recursive(
    (mode, frame) => (item, emit, recur) =>
      condition.values(mode.value(item), frame, (verdict) => {
        if (!isTruthy(verdict)) return;
        emit(item);
        mode.stream(update)(item, frame, recur);
      }),
  );
}

function loopUntil(condition: Filter, update: Filter): Filter {
  const general = recursive(
    (mode, frame) => (item, emit, recur) =>
      condition.values(mode.value(item), frame, (verdict) =>
        isTruthy(verdict) ? emit(item) : mode.stream(update)(item, frame, recur),
      ),
  );
  const [done, next] = [condition.one, update.one];
  if (!done || !next) return general;
  const loop = computing((state, frame) => {
    for (; !isTruthy(done(state, frame)); spend(1)) state = next(state, frame);
    return state;
  });
  return { ...loop, paths: general.paths };
}

function repeat(body: Filter): Filter {
  return navigating((mode) => (input, frame, emit) => {
    for (; ; spend(1)) mode.stream(body)(input, frame, emit);
  });
}

/** Bottom up. An array takes every output for an element; an object takes the first, or loses the member. */
function walk(transform: Filter): Filter {
  const rebuild = (value: Json, frame: Frame): Json => {
    spend(STEPS_PER_VISIT);
    const depth = descend(DEPTH_PER_LEVEL);
    let rebuilt = value;
    if (Array.isArray(value)) {
      allocateArray(0);
      const array: Json[] = (rebuilt = []);
      const keep = (output: Json): void => (allocateElements(1), void array.push(output));
      for (const element of value) transform.values(rebuild(element, frame), frame, keep);
    } else if (isObject(value)) {
      const keys = keysOf(value);
      allocateObject(keys.length);
      const object: JsonObject = (rebuilt = {});
      for (const key of keys) {
        const output = firstOutput(transform, rebuild(value[key] as Json, frame), frame);
        if (output !== undefined) setMember(object, key, output);
      }
    }
    used.depth = depth;
    return rebuilt;
  };
  return pipe(computing(rebuild), transform);
}

export const RECURSION: Builtins = {
  'recurse/0': () => DESCENDANTS,
  'recurse/1': recurse,
  'recurse/2': (children, condition) => recurse(pipe(children, select(condition))),
  'while/2': loopWhile,
  'until/2': loopUntil,
  'repeat/1': repeat,
  'walk/1': walk,
};
