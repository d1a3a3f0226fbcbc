import type { Json } from '../../core/json.ts';
import { findBuiltin, builtinArities } from '../builtins/index.ts';
import { JqSyntaxError } from '../errors.ts';
import { allocateMembers, descend, spend, used } from '../runtime/budget.ts';
import { withEdit } from '../runtime/editing.ts';
import { combinations, navigating, onesOf } from '../runtime/filter.ts';
import type { Emit, Filter, Stream } from '../runtime/filter.ts';
import { ancestor } from '../runtime/frame.ts';
import type { Frame } from '../runtime/frame.ts';
import type { NodeOf } from '../syntax/ast.ts';
import { resolve, withFrame, withName } from './scope.ts';
import type { Defined, LexicalScope, CompileSite } from './scope.ts';

/** An argument: a filter with the frame of its caller and, for a `$` parameter, its current value. */
interface ArgumentFrame extends Frame {
  readonly filter: Filter;
  readonly home: Frame;
}

/**
 * A trampoline: a call in tail position returns this for the nearest enclosing call to make, so recursive loops use no
 * stack.
 */
class TailCall<T> {
  readonly stream: Stream<T>;
  readonly input: T;
  readonly frame: Frame;

  constructor(stream: Stream<T>, input: T, frame: Frame) {
    this.stream = stream;
    this.input = input;
    this.frame = frame;
  }
}

const STEPS_PER_CALL = 2;

function invoke<T>(stream: Stream<T>, input: T, frame: Frame, emit: Emit<T>, height: number): void {
  spend(STEPS_PER_CALL);
  const depth = descend(height);
  let result = stream(input, frame, emit);
  while (result instanceof TailCall) {
    spend(STEPS_PER_CALL);
    const call = result as TailCall<T>;
    result = call.stream(call.input, call.frame, emit);
  }
  used.depth = depth;
}

export function compileDefine(node: NodeOf<'define'>, site: CompileSite): Filter {
  let { scope } = site;
  for (const { name, parameters, body } of node.definitions) {
    const defined: Defined = { body: undefined, byValue: parameters.map(({ byValue }) => byValue) };
    scope = withName(scope, `${name}/${parameters.length}`, defined);
    const inner = parameters.reduce((outer: LexicalScope, parameter) => {
      const asFilter = withFrame(outer, `${parameter.name}/0`);
      return parameter.byValue ? withName(asFilter, `$${parameter.name}`) : asFilter;
    }, scope);
    defined.body = site.compile(body, { scope: inner, height: 1, tail: true });
  }
  return site.compile(node.rest, { scope, tail: site.tail });
}

export function compileCall(node: NodeOf<'call'>, site: CompileSite): Filter {
  const found = resolve(site.scope, `${node.name}/${node.args.length}`);
  const args = node.args.map((argument) => site.compile(argument));
  if (found?.defined) return callDefined(found.defined, found.distance, args, site);
  if (found) return callArgument(found.distance, site);
  const builtin = findBuiltin(node.name, args.length);
  if (builtin) return builtin(...args);
  throw undefinedFunction(node, site.scope);
}

function undefinedFunction({ name, args, offset }: NodeOf<'call'>, scope: LexicalScope): JqSyntaxError {
  const arities = new Set(builtinArities(name));
  for (let entry: LexicalScope | undefined = scope; entry; entry = entry.outer) {
    if (entry.name.startsWith(`${name}/`)) arities.add(Number(entry.name.slice(name.length + 1)));
  }
  const message = `${name}/${args.length} is not defined`;
  if (arities.size === 0) return new JqSyntaxError(message, offset, name);
  const others = [...arities].sort((a, b) => a - b).map((arity) => `${name}/${arity}`);
  return new JqSyntaxError(`${message}; use ${others.join(' or ')}, with ";" between arguments`, offset);
}

function callArgument(distance: number, { height }: CompileSite): Filter {
  return navigating((mode) => (input, frame, emit) => {
    const { filter, home } = ancestor(frame, distance) as ArgumentFrame;
    invoke(mode.stream(filter), input, home, emit, height);
  });
}

function callDefined(defined: Defined, distance: number, args: Filter[], { height, tail }: CompileSite): Filter {
  const valueArgs = args.filter((_argument, position) => defined.byValue[position]);
  const ones = onesOf(valueArgs);
  const frameFor = (home: Frame, values: readonly Json[]): Frame => {
    allocateMembers(args.length);
    let taken = 0;
    return args.reduce(
      (parent, filter, position): ArgumentFrame => {
        const value = defined.byValue[position] ? (values[taken++] as Json) : null;
        return { parent, value, filter, home };
      },
      ancestor(home, distance),
    );
  };
  if (!ones) {
    return navigating(
      (mode) => (input, frame, emit) =>
        combinations(valueArgs, mode.value(input), frame, (values) =>
          invoke(mode.stream(defined.body as Filter), input, frameFor(frame, values), emit, height),
        ),
    );
  }
  const valuesFor = (input: Json, frame: Frame): Json[] => ones.map((one) => one(input, frame));
  // A recursive call has no body yet, so a function with `one` is not recursive and makes no tail calls.
  const one = defined.body?.one;
  const counted = <T>(body: () => T): T => {
    spend(STEPS_PER_CALL);
    const depth = descend(height);
    const result = body();
    used.depth = depth;
    return result;
  };
  const filter = navigating(
    (mode) => (input, frame, emit) => {
      const stream = mode.stream(defined.body as Filter);
      const inner = frameFor(frame, valuesFor(mode.value(input), frame));
      return tail && !one ? new TailCall(stream, input, inner) : invoke(stream, input, inner, emit, height);
    },
    one && ((input, frame) => counted(() => one(input, frameFor(frame, valuesFor(input, frame))))),
  );
  const edit = one && defined.body?.edit;
  if (!edit) return filter;
  return withEdit(filter, (input, frame, draft, emit) => {
    const values = valuesFor(input, frame).map((value) => draft.release(value));
    counted(() => edit(input, frameFor(frame, values), draft, emit));
  });
}
