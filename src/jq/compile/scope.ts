import type { Filter } from '../runtime/filter.ts';
import type { Node } from '../syntax/ast.ts';

/** A function defined with `def`. Its body is missing while the body itself is being compiled. */
export interface Defined {
  body: Filter | undefined;
  readonly byValue: readonly boolean[];
}

/** The names visible at a point of the program: `$name`, `name/arity` and `label $name`. */
export interface LexicalScope {
  readonly outer: LexicalScope | undefined;
  readonly name: string;
  readonly size: number;
  /** The length of the chain of frames at run time. A `def` has a name but no frame. */
  readonly frames: number;
  readonly defined?: Defined;
}

export const EMPTY_SCOPE: LexicalScope = { outer: undefined, name: '', size: 0, frames: 0 };

export function withName(outer: LexicalScope, name: string, defined?: Defined): LexicalScope {
  return { outer, name, size: outer.size + 1, frames: outer.frames, defined };
}

export const withFrame = (outer: LexicalScope, name: string): LexicalScope => ({
  ...withName(outer, name),
  frames: outer.frames + 1,
});

export function resolve(
  scope: LexicalScope,
  name: string,
): { distance: number; defined: Defined | undefined } | undefined {
  for (let entry: LexicalScope | undefined = scope; entry; entry = entry.outer) {
    if (entry.name === name) return { distance: scope.frames - entry.frames, defined: entry.defined };
  }
  return undefined;
}

/** Where in the program a node stands. */
export interface CompileSite {
  readonly scope: LexicalScope;
  /** How many nodes enclose it within its function, which estimates the stack in use when it runs. */
  readonly height: number;
  /** Whether its function has nothing left to do after it. */
  readonly tail: boolean;
  /** Compiles a child of the node. */
  compile(node: Node, where?: Partial<Pick<CompileSite, 'scope' | 'height' | 'tail'>>): Filter;
}
