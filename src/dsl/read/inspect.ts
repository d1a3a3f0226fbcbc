import { type Document, isAlias, isMap, isNode, isScalar, isSeq, type Node } from 'yaml';

/** The YAML library resolves each alias by scanning all the anchors and aliases before it. */
const MOST_ALIASES = 1000;
/** The most values once every alias is expanded. The library's own limit does not count merge keys. */
const MOST_VALUES = 1_000_000;

/** A postcode or an account, which YAML 1.2 reads as a decimal number, and YAML 1.1 as an octal one. */
const LEADING_ZERO = /^[-+]?0\d+$/;

const PASTE_ARTIFACTS: [RegExp, string][] = [
  [/^```/, 'remove the ``` lines around the workflow'],
  [/^[ -]*\u00a0|:\u00a0/, 'this line has a no-break space where an ordinary one is needed'],
  [/^\s*\/[/*]\s/, 'a comment starts with # here'],
];

/**
 * Explains a common paste or typing artifact in a line or a key. The parser would read it as text, or report a
 * misleading error.
 */
export const pasteArtifactIn = (text: string): string | undefined =>
  PASTE_ARTIFACTS.find(([sign]) => sign.test(text))?.[1];

const startOf = (node: Node) => node.range?.[0] ?? 0;

/** Refuses what YAML allows and JSON cannot hold, and aliases that would expand without end. */
export function inspect(document: Document, mistake: (offset: number, message: string) => Error): void {
  /** How many values each anchor stands for. It is null until its node has ended. */
  const anchors = new Map<string, number | null>();
  let aliases = 0;
  let values = 0;

  function refuse(node: Node, message: string): never {
    throw mistake(startOf(node), message);
  }

  /** The library's own check for duplicates compares every pair, which is too slow for a large map. */
  function inspectKey(key: unknown, seen: Set<string>): void {
    if (isMap(key) || isSeq(key)) refuse(key, 'a key must be text. An expression is written ${ .name }');
    if (!isScalar(key) || key.source === '<<') return;
    const name = String(key.value);
    const stray = key.type === 'PLAIN' && pasteArtifactIn(name);
    if (stray) refuse(key, stray);
    if (seen.has(name)) refuse(key, `${JSON.stringify(name)} is given twice here`);
    seen.add(name);
  }

  function walk(node: unknown): void {
    if (!isNode(node)) return;
    if (isAlias(node)) {
      const size = anchors.get(node.source);
      if (size === undefined) refuse(node, `no anchor &${node.source} comes before this alias`);
      if (size === null) refuse(node, 'this alias is inside its own anchor');
      if (++aliases > MOST_ALIASES) refuse(node, `the file is over the limit of ${MOST_ALIASES} aliases`);
      if ((values += size) > MOST_VALUES)
        refuse(node, `aliases expand the file past the limit of ${MOST_VALUES} values`);
      return;
    }
    const before = values++;
    if (node.anchor) anchors.set(node.anchor, null);
    if (isScalar(node) && typeof node.value === 'number' && !Number.isFinite(node.value))
      refuse(node, `${node.source} is not a number that JSON can hold`);
    if (isScalar(node) && typeof node.value !== 'string' && !node.tag && LEADING_ZERO.test(node.source ?? ''))
      refuse(node, `${node.source} would lose its leading zero: put it in quotes, or write the number without it`);
    if (isSeq(node)) node.items.forEach(walk);
    if (isMap(node)) {
      const seen = new Set<string>();
      for (const { key, value } of node.items) {
        inspectKey(key, seen);
        walk(key);
        walk(value);
      }
    }
    if (node.anchor && anchors.get(node.anchor) === null) anchors.set(node.anchor, values - before);
  }

  walk(document.contents);
}
