import type { Function as FunctionNode, Node, ObjectExpression, Program } from '@babel/types';
import type { Sources } from './sources.ts';
import { isCall, isFunction, keyName, nameOf, type Spot, unwrapped } from './syntax.ts';

/** What an expression stands for: a node, and the members of it that the text does not lead to. */
export interface Reference {
  spot: Spot;
  keys: string[];
}

/** Ends definitions that refer to each other. */
const DEEPEST = 40;

const inside = (parent: Spot, node: Node): Spot => ({ node, parent });

/** The keys that lead to a name in a pattern such as `{ steps: { charge } }`, if it declares the name. */
function keysTo(pattern: Node | null, name: string): string[] | undefined {
  if (pattern?.type === 'Identifier') return pattern.name === name ? [] : undefined;
  if (pattern?.type === 'AssignmentPattern') return keysTo(pattern.left, name);
  if (pattern?.type === 'RestElement') return keysTo(pattern.argument, name) && ['?'];
  if (pattern?.type === 'ArrayPattern') return pattern.elements.some((one) => keysTo(one, name)) ? ['?'] : undefined;
  for (const property of pattern?.type === 'ObjectPattern' ? pattern.properties : []) {
    const isRest = property.type === 'RestElement';
    const keys = keysTo(isRest ? property : property.value, name);
    if (keys) return isRest ? keys : [keyName(property), ...keys];
  }
  return undefined;
}

export const declares = (pattern: Node, name: string): boolean => keysTo(pattern, name) !== undefined;

/** Finds what the names in a module stand for, through constants, imports and the arguments of helpers. */
export class Bindings {
  constructor(private readonly sources: Sources) {}

  resolve(start: Spot, startKeys: string[] = [], depth = 0): Reference {
    const node = unwrapped(start.node);
    const spot = node === start.node ? start : inside(start, node);
    const next = depth < DEEPEST ? this.step(spot, startKeys, depth + 1) : undefined;
    return next ? this.resolve(next.spot, next.keys, depth + 1) : { spot, keys: startKeys };
  }

  /** The function that an expression stands for, if its text is at hand. */
  functionAt(spot: Spot): Spot<FunctionNode> | undefined {
    const { spot: found, keys } = this.resolve(spot);
    return keys.length === 0 && isFunction(found.node) && 'body' in found.node
      ? (found as Spot<FunctionNode>)
      : undefined;
  }

  /** Such as `run.steps.charge`, whatever its parts are called at this place. */
  pathOf(spot: Spot): string {
    const { spot: found, keys } = this.resolve(spot);
    return [nameOf(found.node), ...keys].join('.');
  }

  /** An expression with the constants and the one-line functions that it uses written out, so that options can be read. */
  writtenOut(start: Spot, depth = 0): Node {
    const { spot, keys } = this.resolve(start);
    const { node } = spot;
    if (keys.length > 0 || depth > DEEPEST / 8) return start.node;
    if (node.type === 'ObjectExpression') return { ...node, properties: this.propertiesOf(spot, node, depth + 1) };
    if (node.type !== 'CallExpression') return node;
    const maker = this.functionAt(inside(spot, node.callee));
    const body = maker?.node.body;
    const [first] = body?.type === 'BlockStatement' ? body.body : [];
    const result = first ? first.type === 'ReturnStatement' && first.argument : body;
    if (!maker || !result) return node;
    const given = node.arguments.map((argument) => inside(spot, argument));
    return this.writtenOut(inside({ ...maker, given }, result), depth + 1);
  }

  private propertiesOf(spot: Spot, { properties }: ObjectExpression, depth: number): ObjectExpression['properties'] {
    return properties.flatMap((property) => {
      if (property.type === 'ObjectMethod') return property;
      if (property.type === 'ObjectProperty')
        return { ...property, value: this.writtenOut(inside(spot, property.value), depth) as typeof property.value };
      const spread = this.writtenOut(inside(spot, property.argument), depth);
      return spread.type === 'ObjectExpression' ? spread.properties : property;
    });
  }

  private step(spot: Spot, keys: string[], depth: number): Reference | undefined {
    const { node } = spot;
    const [key, ...rest] = keys;
    if (node.type === 'Identifier') {
      const found = this.lookUp(spot, node.name);
      return found && found.spot.node !== node ? { spot: found.spot, keys: [...found.keys, ...keys] } : undefined;
    }
    if (node.type === 'MemberExpression' || node.type === 'OptionalMemberExpression') {
      const index = node.computed ? this.resolve(inside(spot, node.property), [], depth + DEEPEST / 4) : undefined;
      const literal = index?.keys.length === 0 && index.spot.node.type === 'StringLiteral' && index.spot.node.value;
      return { spot: inside(spot, node.object), keys: [index ? literal || '?' : nameOf(node.property), ...keys] };
    }
    if (isCall(node, /^require$/) && node.arguments[0]?.type === 'StringLiteral')
      return this.moduleNamed(node, node.arguments[0].value, keys);
    if (key === undefined || key === '?') return undefined;
    if (node.type === 'ObjectExpression') {
      const property = node.properties.findLast((one) => one.type === 'SpreadElement' || keyName(one) === key);
      if (!property || property.type === 'SpreadElement') return undefined;
      return { spot: inside(spot, property.type === 'ObjectProperty' ? property.value : property), keys: rest };
    }
    const exported = node.type === 'Program' ? this.exportOf(spot as Spot<Program>, key, new Set()) : undefined;
    return exported && { spot: exported.spot, keys: [...exported.keys, ...rest] };
  }

  private moduleNamed(at: Node, specifier: string, keys: string[]): Reference | undefined {
    const spot = this.sources.imported(at, specifier)?.program;
    return spot && { spot, keys };
  }

  /** Goes outwards through the text. From a helper, that is to where it is defined and not to its caller. */
  private lookUp(from: Spot, name: string): Reference | undefined {
    for (let outer: Spot | undefined = from; outer; outer = outer.home ?? outer.parent) {
      const { node } = outer;
      const patterns = 'params' in node ? node.params : node.type === 'CatchClause' ? [node.param ?? null] : [];
      for (const [index, pattern] of patterns.entries()) {
        const keys = keysTo(pattern, name);
        if (keys) return { spot: outer.given?.[index] ?? { node: pattern! }, keys };
      }
      const statements = node.type === 'BlockStatement' || node.type === 'Program' ? node.body : [];
      const head = node.type === 'ForStatement' ? node.init : 'left' in node ? node.left : undefined;
      for (const statement of head ? [head] : statements) {
        const found = this.declaredBy(outer, statement, name);
        if (found) return found;
      }
    }
    return undefined;
  }

  private declaredBy(block: Spot, written: Node, name: string): Reference | undefined {
    const node = 'declaration' in written && written.declaration ? written.declaration : written;
    if (node.type === 'FunctionDeclaration' && node.id?.name === name) return { spot: inside(block, node), keys: [] };
    if (node.type === 'ImportDeclaration') {
      const one = node.specifiers.find(({ local }) => local.name === name);
      if (!one) return undefined;
      const keys = one.type === 'ImportSpecifier' ? [keyName({ key: one.imported })] : [];
      return this.moduleNamed(node, node.source.value, one.type === 'ImportDefaultSpecifier' ? ['default'] : keys);
    }
    if (node.type !== 'VariableDeclaration') return undefined;
    for (const { id, init } of node.declarations) {
      const keys = keysTo(id, name);
      if (!keys) continue;
      // A variable may be given another value later.
      const isKnown = init && (node.kind === 'const' || isFunction(init) || isCall(init, /^require$/));
      return { spot: isKnown ? inside(block, init) : { node: id }, keys };
    }
    return undefined;
  }

  private exportOf(program: Spot<Program>, name: string, seen: Set<Node>): Reference | undefined {
    if (seen.size === seen.add(program.node).size) return undefined;
    for (const node of program.node.body) {
      const found = this.exportedBy(program, node, name);
      if (found) return found;
    }
    for (const node of program.node.body) {
      const other = node.type === 'ExportAllDeclaration' && this.moduleNamed(node, node.source.value, []);
      const found = other && this.exportOf(other.spot as Spot<Program>, name, seen);
      if (found) return found;
    }
    return undefined;
  }

  private exportedBy(program: Spot, node: Node, name: string): Reference | undefined {
    if (node.type === 'ExportDefaultDeclaration' && name === 'default')
      return { spot: inside(program, node.declaration), keys: [] };
    if (node.type === 'ExportNamedDeclaration') {
      const one = node.specifiers.find(({ exported }) => keyName({ key: exported }) === name);
      const local = one?.type === 'ExportSpecifier' ? one.local : undefined;
      if (one && node.source) return this.moduleNamed(node, node.source.value, local ? [local.name] : []);
      return local ? { spot: inside(program, local), keys: [] } : this.declaredBy(program, node, name);
    }
    if (node.type !== 'ExpressionStatement' || node.expression.type !== 'AssignmentExpression') return undefined;
    const target = nameOf(node.expression.left).replace(/^module\./, '');
    const spot = inside(program, node.expression.right);
    if (target === `exports.${name}`) return { spot, keys: [] };
    return target === 'exports' ? { spot, keys: name === 'default' ? [] : [name] } : undefined;
  }
}
