import { spend } from '../runtime/budget.ts';
import { editOf, withEdit, withEditAfter } from '../runtime/editing.ts';
import { computing, generating, navigating } from '../runtime/filter.ts';
import type { Filter, Mode, Stream } from '../runtime/filter.ts';
import { ancestor } from '../runtime/frame.ts';
import { Jump, Raised, attempt, catchJump, signal } from '../runtime/signals.ts';
import { isTruthy } from '../values/kinds.ts';

/** `right` is in tail position when `left` has one output, so its result is returned. */
export function pipe(left: Filter, right: Filter): Filter {
  const [first, second] = [left.one, right.one];
  const [editFirst, editSecond] = [editOf(left), editOf(right)];
  const filter = navigating(
    <T>(mode: Mode<T>): Stream<T> => {
      const [lefts, rights] = [mode.stream(left), mode.stream(right)];
      if (!first) return (input, frame, emit) => lefts(input, frame, (middle) => rights(middle, frame, emit));
      return (input, frame, emit) => rights(mode.only(left, input, frame), frame, emit);
    },
    first && second && ((input, frame) => second(first(input, frame), frame)),
  );
  return withEdit(filter, (input, frame, draft, emit) =>
    editFirst(input, frame, draft, (middle) => editSecond(middle, frame, draft, emit)),
  );
}

/** The last item is in tail position. */
export function sequence(items: readonly Filter[]): Filter {
  return navigating((mode) => {
    const streams = items.map((item) => mode.stream(item));
    return (input, frame, emit) => {
      let result: unknown;
      for (const stream of streams) {
        spend(1);
        result = stream(input, frame, emit);
      }
      return result;
    };
  });
}

/** The branches are in tail position when the condition has one output. */
export function conditional(condition: Filter, then: Filter, otherwise: Filter): Filter {
  const [test, yes, no] = [condition.one, then.one, otherwise.one];
  const [editYes, editNo] = [editOf(then), editOf(otherwise)];
  const filter = navigating(
    (mode) => {
      const [thens, otherwises] = [mode.stream(then), mode.stream(otherwise)];
      if (test)
        return (input, frame, emit) =>
          (isTruthy(test(mode.value(input), frame)) ? thens : otherwises)(input, frame, emit);
      return (input, frame, emit) =>
        condition.values(mode.value(input), frame, (verdict) =>
          (isTruthy(verdict) ? thens : otherwises)(input, frame, emit),
        );
    },
    test && yes && no && ((input, frame) => (isTruthy(test(input, frame)) ? yes : no)(input, frame)),
  );
  return withEditAfter(filter, condition, (verdict, ...rest) => (isTruthy(verdict) ? editYes : editNo)(...rest));
}

/** `and` and `or`: a left side whose truth is `decisive` gives the answer by itself. */
export function logical(left: Filter, right: Filter, decisive: boolean): Filter {
  const [first, second] = [left.one, right.one];
  if (first && second) {
    return computing((input, frame) =>
      isTruthy(first(input, frame)) === decisive ? decisive : isTruthy(second(input, frame)),
    );
  }
  return generating((input, frame, emit) =>
    left.values(input, frame, (verdict) => {
      if (isTruthy(verdict) === decisive) emit(decisive);
      else right.values(input, frame, (other) => emit(isTruthy(other)));
    }),
  );
}

/** `left // right`. */
export function alternative(left: Filter, right: Filter): Filter {
  const [first, second] = [left.one, right.one];
  return navigating(
    (mode) => (input, frame, emit) => {
      let found = false;
      mode.stream(left)(input, frame, (output) => {
        if (!isTruthy(mode.value(output))) return;
        found = true;
        emit(output);
      });
      if (!found) mode.stream(right)(input, frame, emit);
    },
    first &&
      second &&
      ((input, frame) => {
        const value = first(input, frame);
        return isTruthy(value) ? value : second(input, frame);
      }),
  );
}

export function catching(body: Filter, handler: Filter | undefined): Filter {
  const [tried, recover] = [body.one, handler?.one];
  return navigating(
    (mode) => (input, frame, emit) => {
      // The consumer of the outputs runs inside this call, but `try` must not catch the consumer's errors.
      let consuming = false;
      const outcome = attempt(() => {
        mode.stream(body)(input, frame, (output) => {
          consuming = true;
          emit(output);
          consuming = false;
        });
      });
      if (!(outcome instanceof Raised)) return;
      if (consuming) signal(outcome);
      if (handler) mode.stream(handler)(mode.replace(input, outcome.value), frame, emit);
    },
    tried &&
      recover &&
      ((input, frame) => {
        const outcome = attempt(() => tried(input, frame));
        return outcome instanceof Raised ? recover(outcome.value, frame) : outcome;
      }),
  );
}

/** The label's own frame is the target of its breaks, so each activation is distinct. */
export function labelled(body: Filter): Filter {
  return navigating((mode) => (input, parent, emit) => {
    const frame = { parent, value: null };
    catchJump(frame, () => mode.stream(body)(input, frame, emit));
  });
}

export function breaking(distance: number): Filter {
  return generating((_input, frame) => signal(new Jump(ancestor(frame, distance))));
}
