import { isNumeric } from '../../core/numbers.ts';
import { FORMATS } from '../builtins/formats.ts';
import { JqSyntaxError } from '../errors.ts';
import { spend } from '../runtime/budget.ts';
import { withEdit } from '../runtime/editing.ts';
import { callEnvironment } from '../runtime/evaluation.ts';
import { IDENTITY, applying, computing, constant, navigating } from '../runtime/filter.ts';
import type { Filter } from '../runtime/filter.ts';
import { ancestor } from '../runtime/frame.ts';
import { MAX_NESTING, TOO_DEEP } from '../syntax/ast.ts';
import type { Node } from '../syntax/ast.ts';
import { negate } from '../values/arithmetic.ts';
import { asRead } from '../values/numbers.ts';
import { assignment } from './assignment.ts';
import { compileBind } from './bindings.ts';
import { arrayOf, binary, objectOf, template } from './construction.ts';
import { alternative, breaking, catching, conditional, labelled, logical, pipe, sequence } from './control.ts';
import { compileForeach, compileReduce } from './folds.ts';
import { compileCall, compileDefine } from './functions.ts';
import { field, indexing, iterating, slicing } from './navigation.ts';
import { EMPTY_SCOPE, resolve, withFrame } from './scope.ts';
import type { LexicalScope, CompileSite } from './scope.ts';

/**
 * Most nodes do not charge the step budget themselves. They are charged in groups of this size, which keeps small
 * programs fast.
 */
const NODES_PER_CHARGE = 8;
/** Names are found by a linear search. */
const MAX_NAMES = 1_000;

export function compileProgram(root: Node): { filter: Filter; variables: Set<string> } {
  const variables = new Set<string>();
  let unpaid = 0;
  const compileAt = (node: Node, scope: LexicalScope, height: number, tail: boolean, nesting: number): Filter => {
    if (nesting > MAX_NESTING) throw new JqSyntaxError(TOO_DEEP, node.offset);
    if (scope.size > MAX_NAMES)
      throw new JqSyntaxError(`more than ${MAX_NAMES} names are in scope; split the expression up`, node.offset);
    const compile: CompileSite['compile'] = (child, where = {}) =>
      compileAt(child, where.scope ?? scope, where.height ?? height + 1, where.tail ?? false, nesting + 1);
    const before = unpaid++;
    const filter = compileNode(node, { scope, height, tail, compile }, variables);
    const size = unpaid - before;
    if (size < NODES_PER_CHARGE) return filter;
    unpaid = before;
    return charged(filter, size);
  };
  return { filter: compileAt(root, EMPTY_SCOPE, 1, false, 1), variables };
}

function charged(filter: Filter, steps: number): Filter {
  const { one, edit } = filter;
  const paying = navigating(
    (mode) => (input, frame, emit) => (spend(steps), mode.stream(filter)(input, frame, emit)),
    one && ((input, frame) => (spend(steps), one(input, frame))),
  );
  return edit ? withEdit(paying, (...args) => (spend(steps), edit(...args))) : paying;
}

function compileNode(node: Node, site: CompileSite, variables: Set<string>): Filter {
  const child = (inner: Node): Filter => site.compile(inner);
  /** Compiles a child that is in tail position if `before` has only one output. */
  const last = (inner: Node, before: Filter): Filter => site.compile(inner, { tail: site.tail && !!before.one });
  switch (node.kind) {
    case 'identity':
      return IDENTITY;
    case 'literal': {
      const { value } = node;
      return isNumeric(value) && !Number.isSafeInteger(value) ? constant(value, () => asRead(value)) : constant(value);
    }
    case 'format':
      return formatting(node.name, node.offset);
    case 'template': {
      const format = formatting(node.format, node.offset);
      return template(
        node.parts.map((part) => (typeof part === 'string' ? constant(part) : pipe(child(part), format))),
      );
    }
    case 'array':
      return arrayOf(child(node.items));
    case 'object':
      return objectOf(node.entries.flatMap(({ key, value }) => [child(key), child(value)]));
    case 'index':
      return node.key.kind === 'literal' && typeof node.key.value === 'string'
        ? field(child(node.target), node.key.value, node.optional)
        : indexing(child(node.target), child(node.key), node.optional);
    case 'slice':
      return slicing(child(node.target), child(node.from), child(node.to), node.optional);
    case 'iterate':
      return iterating(child(node.target), node.optional);
    case 'negate':
      return pipe(child(node.operand), applying([], negate));
    case 'binary':
      return binary(node.operator, child(node.left), child(node.right));
    case 'assign':
      return assignment(node.operator, child(node.left), child(node.right));
    case 'and':
    case 'or':
      return logical(child(node.left), child(node.right), node.kind === 'or');
    case 'alternative':
      return alternative(child(node.left), child(node.right));
    case 'pipe': {
      const left = child(node.left);
      return pipe(left, last(node.right, left));
    }
    case 'comma':
      return sequence(node.items.map((item) => (item === node.items.at(-1) ? last(item, IDENTITY) : child(item))));
    case 'if': {
      const condition = child(node.condition);
      return conditional(condition, last(node.then, condition), last(node.otherwise, condition));
    }
    case 'try':
      return catching(child(node.body), node.handler && child(node.handler));
    case 'bind':
      return compileBind(node, site);
    case 'reduce':
      return compileReduce(node, site);
    case 'foreach':
      return compileForeach(node, site);
    case 'define':
      return compileDefine(node, site);
    case 'call':
      return compileCall(node, site);
    case 'variable':
      return variable(node.name, site.scope, variables);
    case 'label':
      return labelled(site.compile(node.body, { scope: withFrame(site.scope, `label $${node.name}`) }));
    case 'break': {
      const label = resolve(site.scope, `label $${node.name}`);
      if (!label) throw new JqSyntaxError(`"break $${node.name}" is not inside a "label $${node.name}"`, node.offset);
      return breaking(label.distance);
    }
  }
}

function formatting(name: string, offset: number): Filter {
  const format = FORMATS.get(name);
  if (format) return applying([], format);
  const known = [...FORMATS.keys()].map((other) => `@${other}`).join(', ');
  throw new JqSyntaxError(`@${name} is not a format; use one of ${known}`, offset);
}

function variable(name: string, scope: LexicalScope, free: Set<string>): Filter {
  const bound = resolve(scope, `$${name}`);
  if (bound) return computing((_input, frame) => ancestor(frame, bound.distance).value);
  if (name === 'ENV') return computing(() => ({}));
  free.add(name);
  return computing(() => callEnvironment((environment) => environment.variable(name)));
}
