import type { Json } from '../../core/json.ts';
import { editOf } from '../runtime/editing.ts';
import { collect, navigating } from '../runtime/filter.ts';
import type { Emit, Filter, Mode, One, Stream } from '../runtime/filter.ts';
import type { Frame } from '../runtime/frame.ts';
import type { NodeOf } from '../syntax/ast.ts';
import { Draft } from '../values/draft.ts';
import { compileBinder } from './bindings.ts';
import type { Binder } from './bindings.ts';
import type { CompileSite } from './scope.ts';

interface Fold {
  source: Filter;
  binder: Binder;
  initial: Filter;
  update: Filter;
}

function compileFold(node: NodeOf<'reduce' | 'foreach'>, site: CompileSite): Fold {
  const source = site.compile(node.source);
  const binder = compileBinder(node.patterns, site);
  const initial = site.compile(node.initial);
  return { source, binder, initial, update: site.compile(node.update, { scope: binder.scope }) };
}

/** Returns the final state. Each output of the update becomes the state in turn; with none, the state is null. */
function run<T>(
  fold: Fold,
  mode: Mode<T>,
  input: T,
  frame: Frame,
  start: T,
  visit?: (state: T, bound: Frame) => void,
): T {
  let state = start;
  const step: Emit<Frame> = (bound) => {
    const before = state;
    state = mode.replace(before, null);
    mode.stream(fold.update)(before, bound, (after) => {
      state = after;
      visit?.(after, bound);
    });
  };
  fold.source.values(mode.value(input), frame, (item) => fold.binder.each(item, frame, step));
  return state;
}

export function compileReduce(node: NodeOf<'reduce'>, site: CompileSite): Filter {
  const fold = compileFold(node, site);
  const streams =
    <T>(mode: Mode<T>): Stream<T> =>
    (input, frame, emit) =>
      mode.stream(fold.initial)(input, frame, (start) => emit(run(fold, mode, input, frame, start)));
  const [start, bind, edit] = [fold.initial.one, fold.binder.one, editOf(fold.update)];
  const general = navigating(streams);
  if (!start) return general;
  if (!bind) return navigating(streams, (input, frame) => collect(general, input, frame)[0] as Json);
  // Nothing else sees the state between updates, so it can grow in place.
  const inPlace: One = (input, frame) => {
    const draft = new Draft();
    let state = start(input, frame);
    fold.source.values(input, frame, (item) => {
      const before = state;
      state = null;
      edit(before, bind(item, frame), draft, (after) => (state = after));
    });
    return state;
  };
  return navigating(streams, inPlace);
}

export function compileForeach(node: NodeOf<'foreach'>, site: CompileSite): Filter {
  const fold = compileFold(node, site);
  const extract = site.compile(node.extract, { scope: fold.binder.scope });
  return navigating(
    (mode) => (input, frame, emit) =>
      mode.stream(fold.initial)(input, frame, (start) => {
        run(fold, mode, input, frame, start, (state, bound) => mode.stream(extract)(state, bound, emit));
      }),
  );
}
