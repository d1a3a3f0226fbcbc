import { isObject, type Json } from '../../../core/json.ts';
import type { Path } from '../../../dsl/diagnostic.ts';
import { expressionIn } from '../../../dsl/read/expression-text.ts';
import { JqSyntaxError } from '../../../jq/index.ts';
import type { Node } from '../../../jq/syntax/ast.ts';
import { parse } from '../../../jq/syntax/parser.ts';

export interface ParsedExpression {
  path: Path;
  root: Node;
}

/** Each `${ }` in a value. With `bare`, the value is an expression even without those signs, if it is text. */
export function* expressionsIn(value: Json | undefined, path: Path, bare = false): Generator<ParsedExpression> {
  if (typeof value === 'string') {
    const source = expressionIn(value) ?? (bare ? value : undefined);
    try {
      if (source !== undefined) yield { path, root: parse(source) };
    } catch (error) {
      // The file is valid, so this is text that is never evaluated, such as metadata.
      if (!(error instanceof JqSyntaxError)) throw error;
    }
  } else if (Array.isArray(value) || isObject(value)) {
    for (const [key, item] of Object.entries(value))
      yield* expressionsIn(item, [...path, Array.isArray(value) ? Number(key) : key]);
  }
}

/** Whether `test` holds for a node anywhere in `part`, which is a node or a piece of one. */
export function contains(part: unknown, test: (node: Node) => boolean): boolean {
  if (typeof part !== 'object' || part === null) return false;
  const node = part as Node;
  if ('kind' in node && test(node)) return true;
  return node.kind !== 'literal' && Object.values(part).some((child) => contains(child, test));
}

/** The name, if the node reads a constant field such as the `b` of `.a.b`. */
export const fieldOf = (node: Node): Json | undefined =>
  node.kind === 'index' && node.key.kind === 'literal' ? node.key.value : undefined;

export const isVariable = (node: Node, name: string): boolean => node.kind === 'variable' && node.name === name;
