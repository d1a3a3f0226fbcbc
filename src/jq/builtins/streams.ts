import type { Json } from '../../core/json.ts';
import { allocateArray, spend } from '../runtime/budget.ts';
import { generating } from '../runtime/filter.ts';
import type { Emit, Filter } from '../runtime/filter.ts';
import { asPath, index } from '../values/access.ts';
import { Draft } from '../values/draft.ts';
import { isContainer, keysOf } from '../values/kinds.ts';
import { compare } from '../values/order.ts';
import { lengthOf } from './basics.ts';
import { generator } from './define.ts';
import type { Builtins } from './define.ts';

/** Emits `[path, leaf]` for each scalar or empty container, and `[path]` after the last child of a container. */
function toStream(emit: Emit<Json>, root: Json): void {
  const open: { parent: Json; keys: Json[]; position: number }[] = [];
  const event = (...leaf: Json[]): void => {
    spend(1 + open.length);
    allocateArray(2);
    allocateArray(open.length);
    emit([open.map(({ keys, position }) => keys[position] as Json), ...leaf]);
  };
  for (let value = root; ;) {
    const keys = !isContainer(value) ? [] : Array.isArray(value) ? [...value.keys()] : keysOf(value);
    spend(keys.length);
    if (keys.length > 0) open.push({ parent: value, keys, position: 0 });
    else {
      event(value);
      for (let top; (top = open.at(-1)) && top.position === top.keys.length - 1; open.pop()) event();
    }
    const top = open.at(-1);
    if (!top) return;
    if (keys.length === 0) top.position++;
    value = index(top.parent, top.keys[top.position] as Json);
  }
}

function fromStream(events: Filter): Filter {
  return generating((input, frame, emit) => {
    let draft = new Draft();
    let value: Json = null;
    events.values(input, frame, (event) => {
      const path = index(event, 0);
      const isLeaf = lengthOf(event) === 2;
      if (isLeaf) value = draft.setPath(value, asPath(path), index(event, 1));
      if (lengthOf(path) !== (isLeaf ? 0 : 1)) return;
      emit(value);
      draft = new Draft();
      value = null;
    });
  });
}

function truncateStream(events: Filter): Filter {
  return generating((depth, frame, emit) =>
    events.values(null, frame, (event) => {
      const path = index(event, 0);
      if (compare(lengthOf(path), depth) <= 0) return;
      emit(new Draft().setPath(event, [0], index(path, { start: depth, end: null })));
    }),
  );
}

export const STREAMS: Builtins = {
  'tostream/0': generator(toStream),
  'fromstream/1': fromStream,
  'truncate_stream/1': truncateStream,
};
