import type { ParserPlugin } from '@babel/parser';
import type { CallExpression, Node, ObjectExpression } from '@babel/types';

/** A syntax node, with a link to its parent. */
export interface Spot<Kind extends Node = Node> {
  node: Kind;
  parent?: Spot;
  /** For a function that is read at a call: what is around its definition, and the arguments of the call. */
  home?: Spot;
  given?: Spot[];
}

/** JSX is read only where the name asks for it, since elsewhere `<T>value` is a cast. */
export const syntaxOf = (file = ''): ParserPlugin[] => [
  'typescript',
  'decorators',
  'decoratorAutoAccessors',
  ...(file.endsWith('sx') ? (['jsx'] as const) : []),
];

const isNode = (value: unknown): value is Node => typeof (value as Node | null)?.type === 'string';

export const childrenOf = (node: Node): Node[] => Object.values(node).flat().filter(isNode);

/** A node and all inside it, in the order of the text. */
export function spotsIn(root: Spot): Spot[] {
  const spots = [];
  const waiting = [root];
  for (let spot; (spot = waiting.pop());) {
    spots.push(spot);
    for (const node of childrenOf(spot.node).reverse()) waiting.push({ node, parent: spot });
  }
  return spots;
}

export function around<Outer extends { parent?: Outer }>(spot: { parent?: Outer }): Outer[] {
  const found = [];
  for (let outer = spot.parent; outer; outer = outer.parent) found.push(outer);
  return found;
}

/** The expression without what only TypeScript reads. */
export const unwrapped = (node: Node): Node =>
  node.type === 'TSNonNullExpression' || node.type === 'TSAsExpression' || node.type === 'TSSatisfiesExpression'
    ? unwrapped(node.expression)
    : node;

export const keyName = ({ key, computed }: { key: Node; computed?: boolean }): string =>
  key.type === 'StringLiteral' ? key.value : computed ? '?' : nameOf(key);

/** Such as `run.steps.charge`, with `?` for a part that is computed. */
export function nameOf(node: Node): string {
  if (node.type === 'Identifier') return node.name;
  if (node.type === 'TSNonNullExpression' || node.type === 'TSAsExpression') return nameOf(node.expression);
  if (node.type !== 'MemberExpression' && node.type !== 'OptionalMemberExpression') return '?';
  return `${nameOf(node.object)}.${node.computed ? '?' : nameOf(node.property)}`;
}

export const isCall = (node: Node, name: RegExp): node is CallExpression =>
  node.type === 'CallExpression' && name.test(nameOf(node.callee));

export const isFunction = ({ type }: Node): boolean => /^(?!TS).*(Function|Method)/.test(type);

export const isLoop = ({ type }: Node): boolean => /^(For|ForOf|ForIn|While|DoWhile)Statement$/.test(type);

/** The options of `new Failure({ ... })`. */
export function failureOptions(node: Node): ObjectExpression | undefined {
  const options = node.type === 'NewExpression' && nameOf(node.callee) === 'Failure' ? node.arguments[0] : undefined;
  return options?.type === 'ObjectExpression' ? options : undefined;
}

/** The value at these keys of an object literal: undefined if it is surely absent, and `'hidden'` if the text cannot tell. */
export function valueAt(node: Node | undefined, ...[key, ...rest]: string[]): Node | 'hidden' | undefined {
  if (!node || key === undefined) return node;
  if (node.type === 'TSAsExpression' || node.type === 'TSSatisfiesExpression')
    return valueAt(node.expression, key, ...rest);
  if (node.type !== 'ObjectExpression') return node.type.endsWith('Literal') ? undefined : 'hidden';
  for (const property of node.properties.toReversed()) {
    if (property.type === 'SpreadElement' || property.computed) return 'hidden';
    if (keyName(property) === key)
      return valueAt(property.type === 'ObjectProperty' ? property.value : property, ...rest);
  }
  return undefined;
}

export function writtenAt(node: Node | undefined, ...keys: string[]): Node | undefined {
  const value = valueAt(node, ...keys);
  return value === 'hidden' ? undefined : value;
}

export const mentions = (node: Node, name: string): boolean =>
  spotsIn({ node }).some((spot) => spot.node.type === 'Identifier' && spot.node.name === name);
