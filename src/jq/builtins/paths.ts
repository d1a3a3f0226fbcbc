import type { Json } from '../../core/json.ts';
import { pipe } from '../compile/control.ts';
import { withEditAfter } from '../runtime/editing.ts';
import {
  applying,
  collectPaths,
  computing,
  generating,
  navigating,
  type Filter,
  type Mode,
} from '../runtime/filter.ts';
import { pathOf, rootPathValue } from '../runtime/path-value.ts';
import { asPath, getPath, index } from '../values/access.ts';
import { deletePaths } from '../values/deletion.ts';
import { Draft } from '../values/draft.ts';
import { select } from './basics.ts';
import { pure, type Builtins } from './define.ts';
import { DESCENDANTS } from './recursion.ts';

function pathsOf(target: Filter, { withRoot }: { withRoot: boolean }): Filter {
  return generating((input, frame, emit) =>
    target.paths(rootPathValue(input), frame, (item) => {
      if (withRoot || item.link) emit(pathOf(item));
    }),
  );
}

function follow<T>(mode: Mode<T>, start: T, path: Json): T {
  return asPath(path).reduce((parent: T, key) => {
    mode.enter(parent, key);
    return mode.child(parent, key, index(mode.value(parent), key));
  }, start);
}

function getting(path: Filter): Filter {
  const { one } = path;
  return navigating(
    (mode) => (input, frame, emit) => path.values(mode.value(input), frame, (keys) => emit(follow(mode, input, keys))),
    one && ((input, frame) => getPath(input, asPath(one(input, frame)))),
  );
}

function setting(path: Filter, value: Filter): Filter {
  const copying = applying([path, value], (input, keys, item) => new Draft().setPath(input, asPath(keys), item));
  const { one } = path;
  if (!one) return copying;
  return withEditAfter(copying, value, (item, input, frame, draft, emit) => {
    const keys = asPath(draft.release(one(input, frame)));
    emit(draft.setPath(input, keys, draft.release(item)));
  });
}

function picking(target: Filter): Filter {
  return computing((input, frame) => {
    const draft = new Draft();
    const copy = (picked: Json, path: Json[]): Json => draft.setPath(picked, path, getPath(input, path));
    return collectPaths(target, input, frame).reduce(copy, null);
  });
}

export const PATHS: Builtins = {
  'path/1': (target) => pathsOf(target, { withRoot: true }),
  'paths/0': () => pathsOf(DESCENDANTS, { withRoot: false }),
  'paths/1': (condition) => pathsOf(pipe(DESCENDANTS, select(condition)), { withRoot: false }),
  'getpath/1': getting,
  'setpath/2': setting,
  'delpaths/1': pure(deletePaths),
  'del/1': (target) => computing((input, frame) => deletePaths(input, collectPaths(target, input, frame))),
  'pick/1': picking,
};
