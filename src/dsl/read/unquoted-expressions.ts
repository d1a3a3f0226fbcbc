import { type Document, isScalar, visit } from 'yaml';
import { endOfExpression } from './expression-text.ts';

// An unquoted `${ ... }` may hold `: ` and span lines, which YAML does not allow. Each is replaced with filler of the
// same length for the parser, and restored afterwards, so that offsets in the file stay correct.

type Spans = Map<number, number>;

const VALUE_START = /(?:^|[:,[-])[ \t]*(?=\$\{)/gm;
const VALUE_END = /[ \t]*(?:[\r\n,\]}]|$)|[ \t]+#/y;
const MOST_PASSES = 4;

function findCandidates(text: string, rejected: Set<number>): Spans {
  const spans: Spans = new Map();
  // Bounds the total scanning, in a file of many expressions that never close.
  let allowance = text.length * 4;
  let covered = 0;
  for (const match of text.matchAll(VALUE_START)) {
    const start = match.index + match[0].length;
    if (start < covered || rejected.has(start)) continue;
    const end = endOfExpression(text, start, Math.min(text.length, start + allowance));
    allowance -= (end ?? text.length) - start;
    VALUE_END.lastIndex = end ?? 0;
    if (end !== undefined && VALUE_END.test(text)) spans.set(start, (covered = end));
  }
  return spans;
}

function cover(text: string, spans: Spans): string {
  let covered = '';
  for (const [start, end] of spans) covered += text.slice(covered.length, start) + 'x'.repeat(end - start);
  return covered + text.slice(covered.length);
}

/** Whether YAML has cut an unquoted expression short, at a `: ` or a ` #`. */
function isMisread(document: Document): boolean {
  let misread = document.errors.length > 0;
  visit(document, (role, node) => {
    if (!isScalar(node) || node.type !== 'PLAIN' || typeof node.value !== 'string' || !node.value.startsWith('${'))
      return;
    misread ||= role === 'key' || endOfExpression(node.value, 0) === undefined;
  });
  return misread;
}

/** Parses `text`. `unquoted` has the offsets of the expressions that YAML alone could not have read. */
export function parseWithExpressions(
  text: string,
  parse: (text: string) => Document,
): { document: Document; unquoted: number[] } {
  const plain = parse(text);
  if (!text.includes('${') || !isMisread(plain)) return { document: plain, unquoted: [] };

  const rejected = new Set<number>();
  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const spans = findCandidates(text, rejected);
    const document = parse(cover(text, spans));
    const unquoted: number[] = [];
    visit(document, {
      Scalar(_, node) {
        const [start = -1, end] = node.range ?? [];
        if (node.type !== 'PLAIN' || end === undefined || spans.get(start) !== end) return;
        spans.delete(start);
        const expression = (node.value = text.slice(start, end).replaceAll('\r\n', '\n'));
        const inFlow = /^[ \t]*[,\]}]/.test(text.slice(end, end + 100));
        if (inFlow || /:\s|\s#/.test(expression)) unquoted.push(start);
      },
    });
    // The remaining spans were inside a comment or a string, so parse again without replacing them.
    if (spans.size === 0) return { document, unquoted };
    for (const start of spans.keys()) rejected.add(start);
  }
  return { document: plain, unquoted: [] };
}
