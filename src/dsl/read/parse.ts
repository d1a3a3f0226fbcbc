import { type Document, isAlias, isMap, isNode, isScalar, isSeq, parseDocument } from 'yaml';
import { messageOf } from '../../core/failure.ts';
import type { Json } from '../../core/json.ts';
import { NESTING_LIMIT, toPayload } from '../../core/payload.ts';
import { DefinitionError, type Diagnostic, type Finding } from '../diagnostic.ts';
import { inspect, pasteArtifactIn } from './inspect.ts';
import { parseWithExpressions } from './unquoted-expressions.ts';
import { keepingWholeNumbers } from './whole-numbers.ts';

export const DEFINITION_LIMIT = 1_000_000;
const TOO_DEEP = `the file is nested more than ${NESTING_LIMIT} deep`;
const MOST_OPEN_BRACKETS = new RegExp(String.raw`(?:[[{]\s*|- ){${NESTING_LIMIT}}`);

/** A parsed workflow file, and a way to find the line of a finding. */
export interface ParsedFile {
  value: Json;
  /** The unquoted expressions that standard YAML parsers would reject. */
  unquoted: Diagnostic[];
  locate(finding: Finding): Diagnostic;
}

function offsetOf(document: Document, { path, atKey }: Finding): number {
  let node: unknown = document.contents;
  let offset = isNode(node) ? (node.range?.[0] ?? 0) : 0;
  for (const [index, step] of path.entries()) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    node = pair ? pair.value : isSeq(node) ? node.items[Number(step)] : undefined;
    // A map or a list starts on the line after its key, and the key is what a reader looks for.
    const pointsAtValue = isScalar(node) && node.value !== null && !(atKey && index === path.length - 1);
    const shown = pair && !pointsAtValue ? pair.key : node;
    if (!isNode(shown)) break;
    offset = shown.range?.[0] ?? offset;
  }
  return offset;
}

/** People end a file with `---`, which YAML takes for the start of a second, empty document. */
const withoutClosingDashes = (text: string) => (text.trimEnd().endsWith('\n---') ? text.trimEnd().slice(0, -3) : text);

/** Reads YAML or JSON. Throws a DefinitionError for the first mistake in its syntax, since the rest follow from it. */
export function parseFile(written: string, file: string): ParsedFile {
  // YAML ends a line at a lone carriage return, and the library does not.
  const text = written.replace(/\r(?!\n)/g, '\n');
  let lineStarts: number[] | undefined;
  function at(offset: number, severity: Finding['severity'], message: string): Diagnostic {
    lineStarts ??= [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];
    const line = lineStarts.findLastIndex((start) => start <= offset);
    const excerpt = text.slice(lineStarts[line], lineStarts[line + 1]).trimEnd();
    return { severity, message, file, line: line + 1, column: offset - lineStarts[line]! + 1, excerpt };
  }
  const mistake = (offset: number, message: string) => new DefinitionError([at(offset, 'error', message)]);

  if (new TextEncoder().encode(text).length > DEFINITION_LIMIT)
    throw mistake(0, `the file is over the limit of ${DEFINITION_LIMIT} bytes`);
  const tooDeep = MOST_OPEN_BRACKETS.exec(text);
  if (tooDeep) throw mistake(tooDeep.index, TOO_DEEP);

  try {
    const options = { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: 'error' } as const;
    const { document, unquoted } = parseWithExpressions(withoutClosingDashes(text), (yaml) =>
      parseDocument(yaml, { ...options, customTags: keepingWholeNumbers }),
    );
    const [error] = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
    if (error?.code === 'MULTIPLE_DOCS')
      throw mistake(error.pos[0], 'a file holds one workflow: move this one to its own');
    if (error?.code === 'RESOURCE_EXHAUSTION') throw mistake(error.pos[0], TOO_DEEP);
    if (error) {
      const { excerpt } = at(error.pos[0], 'error', '');
      const cause = pasteArtifactIn(excerpt) ?? error.message;
      throw mistake(error.pos[0], `this is not valid YAML or JSON: ${cause}`);
    }
    inspect(document, mistake);
    return {
      value: toPayload(document.toJS({ maxAliasCount: -1 }), 'the definition'),
      unquoted: unquoted.map((offset) => at(offset, 'portability', 'this expression needs quotes in standard YAML')),
      locate: (finding) => at(offsetOf(document, finding), finding.severity, finding.message),
    };
  } catch (error) {
    if (error instanceof DefinitionError) throw error;
    const reason = error instanceof RangeError ? `it is nested more than ${NESTING_LIMIT} deep` : messageOf(error);
    throw mistake(0, `the file cannot be read: ${reason}`);
  }
}
