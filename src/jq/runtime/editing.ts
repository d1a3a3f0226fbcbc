// The editing form of filters, which lets `reduce` build a large array or object in linear time (see values/draft.ts).
import type { Json } from '../../core/json.ts';
import { used } from './budget.ts';
import type { Edit, Filter } from './filter.ts';
import type { Frame } from './frame.ts';
import { Jump, Raised, stoppable } from './signals.ts';

/** A filter without an editing form may copy references into its outputs, so they are released. */
export function editOf({ values, edit }: Filter): Edit {
  return edit ?? ((input, frame, draft, emit) => values(input, frame, (output) => emit(draft.release(output))));
}

export const withEdit = (filter: Filter, edit: Edit): Filter => ({ ...filter, edit });

/**
 * Gives an editing form to a filter that evaluates `operand` first. The input can be edited in place only if `operand`
 * has a single output. Otherwise the filter runs as usual, which evaluates the operand a second time at no cost but
 * time.
 */
export function withEditAfter(
  filter: Filter,
  operand: Filter,
  edit: (value: Json, ...rest: Parameters<Edit>) => void,
): Filter {
  const usual = editOf(filter);
  return withEdit(filter, (input, frame, draft, emit) => {
    const value = operand.one ? operand.one(input, frame) : soleOutput(operand, input, frame);
    if (value === undefined) usual(input, frame, draft, emit);
    else edit(value, input, frame, draft, emit);
  });
}

function soleOutput(filter: Filter, input: Json, frame: Frame): Json | undefined {
  const outputs: Json[] = [];
  const { depth } = used;
  try {
    stoppable((stop) => filter.values(input, frame, (output) => outputs.push(output) > 1 && stop()));
  } catch (thrown) {
    if (outputs.length === 0 || !(thrown instanceof Raised || thrown instanceof Jump)) throw thrown;
    used.depth = depth;
    return undefined;
  }
  return outputs.length === 1 ? outputs[0] : undefined;
}
