import type { Json } from '../../core/json.ts';
import { descend, spend, used } from '../runtime/budget.ts';
import { editOf, withEditAfter } from '../runtime/editing.ts';
import { navigating } from '../runtime/filter.ts';
import type { Emit, Filter } from '../runtime/filter.ts';
import type { Frame } from '../runtime/frame.ts';
import { Raised, attempt } from '../runtime/signals.ts';
import type { NodeOf, Pattern } from '../syntax/ast.ts';
import { index } from '../values/access.ts';
import { withFrame } from './scope.ts';
import type { LexicalScope, CompileSite } from './scope.ts';

/** The compiled patterns of an `as`. */
export interface Binder {
  /** The scope with the patterns' variables added. */
  readonly scope: LexicalScope;
  each(value: Json, frame: Frame, body: Emit<Frame>): void;
  /** Present when a value can be bound in only one way. */
  readonly one: ((value: Json, frame: Frame) => Frame) | undefined;
}

/** Reads one member. Register 0 holds the value being taken apart, and read number n fills register n + 1. */
interface Read {
  from: number;
  key: Filter;
}

interface Plan {
  reads: Read[];
  registers: Map<string, number>;
}

function plan(root: Pattern, site: CompileSite): Plan {
  const reads: Read[] = [];
  const registers = new Map<string, number>();
  const visit = (pattern: Pattern, from: number): void => {
    if (pattern.kind === 'name') {
      if (!registers.has(pattern.name)) registers.set(pattern.name, from);
      return;
    }
    for (const { key, patterns } of pattern.members) {
      const register = reads.push({ from, key: site.compile(key) });
      for (const inner of patterns) visit(inner, register);
    }
  };
  visit(root, 0);
  return { reads, registers };
}

function runReads(reads: readonly Read[], registers: Json[], start: number, frame: Frame, done: () => void): void {
  for (let position = start, read; (read = reads[position]); position++) {
    const parent = registers[read.from] as Json;
    spend(1);
    if (!read.key.one) {
      const depth = descend(1);
      read.key.values(parent, frame, (key) => {
        registers[position + 1] = index(parent, key);
        runReads(reads, registers, position + 1, frame, done);
      });
      used.depth = depth;
      return;
    }
    registers[position + 1] = index(parent, read.key.one(parent, frame));
  }
  done();
}

export function compileBinder(patterns: readonly Pattern[], site: CompileSite): Binder {
  const plans = patterns.map((pattern) => plan(pattern, site));
  const names = [...new Set(plans.flatMap(({ registers }) => [...registers.keys()]))];
  const scope = names.reduce((outer, name) => withFrame(outer, `$${name}`), site.scope);
  if (patterns.length === 1 && patterns[0]?.kind === 'name') {
    return {
      scope,
      each: (value, parent, body) => body({ parent, value }),
      one: (value, parent) => ({ parent, value }),
    };
  }
  const match = ({ reads, registers }: Plan, value: Json, frame: Frame, body: Emit<Frame>): void => {
    const filled = [value];
    const bind = (parent: Frame, name: string): Frame => ({ parent, value: filled[registers.get(name) ?? -1] ?? null });
    runReads(reads, filled, 0, frame, () => {
      spend(names.length);
      body(names.reduce(bind, frame));
    });
  };
  const last = plans.pop() as Plan;
  // With `?//`, an error in a pattern or in anything after it moves on to the next pattern.
  const each: Binder['each'] = (value, frame, body) => {
    const failed = (earlier: Plan): boolean => attempt(() => match(earlier, value, frame, body)) instanceof Raised;
    if (plans.every(failed)) match(last, value, frame, body);
  };
  const one = (value: Json, frame: Frame): Frame => {
    let result = frame;
    match(last, value, frame, (bound) => (result = bound));
    return result;
  };
  return { scope, each, one: plans.length === 0 && last.reads.every((read) => read.key.one) ? one : undefined };
}

export function compileBind(node: NodeOf<'bind'>, site: CompileSite): Filter {
  const source = site.compile(node.source);
  const binder = compileBinder(node.patterns, site);
  const [read, bind] = [source.one, binder.one];
  const body = site.compile(node.body, { scope: binder.scope, tail: site.tail && !!read && !!bind });
  const { one } = body;
  const filter =
    read && bind
      ? navigating(
          (mode) => (input, frame, emit) => mode.stream(body)(input, bind(read(mode.value(input), frame), frame), emit),
          one && ((input, frame) => one(input, bind(read(input, frame), frame))),
        )
      : navigating(
          (mode) => (input, frame, emit) =>
            source.values(mode.value(input), frame, (value) =>
              binder.each(value, frame, (bound) => mode.stream(body)(input, bound, emit)),
            ),
        );
  if (!bind) return filter;
  const edit = editOf(body);
  return withEditAfter(filter, source, (value, input, frame, draft, emit) =>
    edit(input, bind(draft.release(value), frame), draft, emit),
  );
}
