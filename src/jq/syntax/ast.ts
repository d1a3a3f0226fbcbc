import type { Json } from '../../core/json.ts';

export type Arithmetic = '+' | '-' | '*' | '/' | '%';
export type Comparison = '==' | '!=' | '<' | '<=' | '>' | '>=';
export type Assignment = '=' | '|=' | '//=' | `${Arithmetic}=`;

export type NodeBody =
  | { kind: 'identity' }
  | { kind: 'literal'; value: Json }
  | { kind: 'template'; parts: (string | Node)[]; format: string }
  | { kind: 'format'; name: string }
  | { kind: 'array'; items: Node }
  | { kind: 'object'; entries: ObjectEntry[] }
  | { kind: 'index'; target: Node; key: Node; optional: boolean }
  | { kind: 'slice'; target: Node; from: Node; to: Node; optional: boolean }
  | { kind: 'iterate'; target: Node; optional: boolean }
  | { kind: 'negate'; operand: Node }
  | { kind: 'binary'; operator: Arithmetic | Comparison; left: Node; right: Node }
  | { kind: 'assign'; operator: Assignment; left: Node; right: Node }
  | { kind: 'pipe' | 'and' | 'or' | 'alternative'; left: Node; right: Node }
  | { kind: 'comma'; items: Node[] }
  | { kind: 'if'; condition: Node; then: Node; otherwise: Node }
  | { kind: 'try'; body: Node; handler: Node | undefined }
  | { kind: 'bind'; source: Node; patterns: Pattern[]; body: Node }
  | { kind: 'reduce'; source: Node; patterns: Pattern[]; initial: Node; update: Node }
  | { kind: 'foreach'; source: Node; patterns: Pattern[]; initial: Node; update: Node; extract: Node }
  | { kind: 'define'; definitions: FunctionDefinition[]; rest: Node }
  | { kind: 'call'; name: string; args: Node[] }
  | { kind: 'variable'; name: string }
  | { kind: 'label'; name: string; body: Node }
  | { kind: 'break'; name: string };

export type Node = NodeBody & { offset: number };
export type NodeOf<Kind extends Node['kind']> = Node & { kind: Kind };

export interface ObjectEntry {
  key: Node;
  value: Node;
}

export interface FunctionDefinition {
  name: string;
  /** `byValue` marks a parameter written with `$`. */
  parameters: { name: string; byValue: boolean }[];
  body: Node;
}

/** `[$a]` and `{key: $a}` are both members: they differ only in the type of their keys. */
export type Pattern = { kind: 'name'; name: string } | { kind: 'members'; members: PatternMember[] };

export interface PatternMember {
  key: Node;
  /** Two for `{$name: pattern}`, which binds the member and also takes it apart. */
  patterns: Pattern[];
}

/** Keeps the parser's and the compiler's recursion far from the end of the native stack. */
export const MAX_NESTING = 256;
export const TOO_DEEP = `the expression is nested more than ${MAX_NESTING} levels deep; split it up`;

export const identityAt = (offset: number): Node => ({ kind: 'identity', offset });
export const literalAt = (offset: number, value: Json): Node => ({ kind: 'literal', value, offset });
