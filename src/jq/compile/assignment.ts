import type { Json } from '../../core/json.ts';
import { withEdit, withEditAfter } from '../runtime/editing.ts';
import { collectPaths, computing, firstOutput, generating } from '../runtime/filter.ts';
import type { Filter } from '../runtime/filter.ts';
import type { Frame } from '../runtime/frame.ts';
import type { Arithmetic, Assignment } from '../syntax/ast.ts';
import { getPath } from '../values/access.ts';
import { OPERATORS } from '../values/arithmetic.ts';
import { deletePaths } from '../values/deletion.ts';
import { Draft } from '../values/draft.ts';
import { isTruthy } from '../values/kinds.ts';

type Combine = (old: Json, operand: Json, draft: Draft) => Json;

function combiner(operator: Exclude<Assignment, '|='>): Combine {
  if (operator === '=') return (_old, operand) => operand;
  if (operator === '+=') return (old, operand, draft) => draft.add(old, operand);
  if (operator === '//=') return (old, operand) => (isTruthy(old) ? old : operand);
  return OPERATORS[operator.charAt(0) as Arithmetic];
}

export function assignment(operator: Assignment, target: Filter, source: Filter): Filter {
  if (operator === '|=') return updating(target, source);
  const combine = combiner(operator);
  const assign = (input: Json, frame: Frame, operand: Json, draft: Draft): Json =>
    collectPaths(target, input, frame).reduce<Json>(
      (root, path) => draft.setPath(root, path, combine(getPath(root, path), operand, draft)),
      input,
    );
  const { one } = source;
  const filter = one
    ? computing((input, frame) => assign(input, frame, one(input, frame), new Draft()))
    : generating((input, frame, emit) =>
        source.values(input, frame, (operand) => emit(assign(input, frame, operand, new Draft()))),
      );
  return withEditAfter(filter, source, (operand, input, frame, draft, emit) =>
    emit(assign(input, frame, draft.release(operand), draft)),
  );
}

/** `target |= update` takes the update's first output. Paths for which it has none are deleted at the end. */
export function updating(target: Filter, update: Filter): Filter {
  const edit = update.one && update.edit;
  const apply = (input: Json, frame: Frame, draft: Draft): Json => {
    const emptied: Json[] = [];
    let root = input;
    for (const path of collectPaths(target, input, frame)) {
      const old = getPath(root, path);
      let value: Json | undefined;
      if (edit) edit(old, frame, draft, (output) => (value = output));
      else value = firstOutput(update, draft.release(old), frame);
      if (value === undefined) emptied.push(path);
      else root = draft.setPath(root, path, value);
    }
    return emptied.length > 0 ? deletePaths(root, emptied) : root;
  };
  const filter = computing((input, frame) => apply(input, frame, new Draft()));
  return withEdit(filter, (input, frame, draft, emit) => emit(apply(input, frame, draft)));
}
