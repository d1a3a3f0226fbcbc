import { isNumeric, readNumber } from '../../core/numbers.ts';
import { JqSyntaxError } from '../errors.ts';
import { identityAt, literalAt } from './ast.ts';
import type { ObjectEntry, Node } from './ast.ts';
import { parseKey, parseString } from './keys.ts';
import type { Parser } from './keys.ts';
import { parsePatterns } from './patterns.ts';

export const KEYWORDS = new Set(
  'as def if then elif else end and or reduce foreach try catch label break import include module'.split(' '),
);
const CONSTANTS = new Map(Object.entries({ null: null, true: true, false: false }));

/** A primary expression followed by any number of `.name`, `[...]` and `?`. */
export function parseTerm(parser: Parser): Node {
  const { scanner } = parser;
  let target = parsePrimary(parser);
  for (;;) {
    const { kind, text, offset } = scanner.token;
    if (kind === 'field') {
      scanner.next();
      target = { kind: 'index', target, key: literalAt(offset, text.slice(1)), optional: optional(parser), offset };
    } else if (scanner.accept('.')) {
      target = scanner.at('[') ? parseBrackets(parser, target) : parseQuotedField(parser, target);
    } else if (text === '[') target = parseBrackets(parser, target);
    else if (optional(parser)) target = { kind: 'try', body: target, handler: undefined, offset };
    else return target;
  }
}

function optional({ scanner }: Parser): boolean {
  if (!scanner.at('?//')) return scanner.accept('?');
  scanner.splitQuestionMark();
  return true;
}

function parseQuotedField(parser: Parser, target: Node): Node {
  const key = parseString(parser, 'a field name');
  return { kind: 'index', target, key, optional: optional(parser), offset: key.offset };
}

function parseBrackets(parser: Parser, target: Node): Node {
  const { scanner } = parser;
  const { offset } = scanner.next();
  if (scanner.accept(']')) return { kind: 'iterate', target, optional: optional(parser), offset };
  const open = literalAt(offset, null);
  const from = scanner.at(':') ? open : parser.query();
  if (scanner.accept(']')) return { kind: 'index', target, key: from, optional: optional(parser), offset };
  if (!scanner.accept(':')) throw scanner.unexpected('"]"');
  const to = scanner.at(']') && from !== open ? open : parser.query();
  scanner.expect(']');
  return { kind: 'slice', target, from, to, optional: optional(parser), offset };
}

function parsePrimary(parser: Parser): Node {
  const { scanner } = parser;
  const { kind, text, offset } = scanner.token;
  if (kind === 'field') return identityAt(offset);
  if (kind === 'number') return literalAt(offset, readNumber(scanner.next().text));
  if (kind === 'variable') return parseVariable(parser);
  if (kind === 'word') return KEYWORDS.has(text) ? parseKeyword(parser) : parseCall(parser);
  if (kind === 'format' || text === '"') return parseString(parser);
  if (scanner.accept('..')) return { kind: 'call', name: 'recurse', args: [], offset };
  if (scanner.accept('.')) return scanner.at('"') ? parseQuotedField(parser, identityAt(offset)) : identityAt(offset);
  if (scanner.accept('-')) {
    const operand = scanner.nested(() => parseTerm(parser));
    if (operand.kind === 'literal' && isNumeric(operand.value)) return literalAt(offset, -operand.value);
    return { kind: 'negate', operand, offset };
  }
  if (scanner.accept('(')) return queryUntil(parser, ')');
  if (scanner.accept('[')) {
    return {
      kind: 'array',
      items: scanner.accept(']') ? { kind: 'comma', items: [], offset } : queryUntil(parser, ']'),
      offset,
    };
  }
  if (!scanner.accept('{')) throw scanner.unexpected('an expression');
  const entries = [];
  while (!scanner.accept('}')) {
    entries.push(parseEntry(parser));
    if (!scanner.accept(',') && !scanner.at('}')) throw scanner.unexpected('"," or "}"');
  }
  return { kind: 'object', entries, offset };
}

function queryUntil(parser: Parser, closer: string): Node {
  const query = parser.query();
  parser.scanner.expect(closer);
  return query;
}

function parseVariable({ scanner }: Parser): Node {
  const line = scanner.line();
  const { text, offset } = scanner.next();
  if (text === '$__loc__') return literalAt(offset, Object.freeze({ file: '<top-level>', line }));
  return { kind: 'variable', name: text.slice(1), offset };
}

function parseCall(parser: Parser): Node {
  const { scanner } = parser;
  const { text: name, offset } = scanner.next();
  const args = [];
  if (scanner.accept('(')) {
    do args.push(parser.query());
    while (scanner.accept(';'));
    scanner.expect(')');
  }
  const constant = args.length === 0 ? CONSTANTS.get(name) : undefined;
  return constant === undefined ? { kind: 'call', name, args, offset } : literalAt(offset, constant);
}

function parseEntry(parser: Parser): ObjectEntry {
  const { scanner } = parser;
  const { kind, text, offset } = scanner.token;
  const key = kind === 'variable' ? parseVariable(parser) : parseKey(parser);
  if (scanner.accept(':')) return { key, value: parser.memberValue() };
  if (kind === 'variable') return { key: literalAt(offset, text.slice(1)), value: key };
  if (text === '(') throw scanner.unexpected('":"');
  return { key, value: { kind: 'index', target: identityAt(offset), key, optional: false, offset } };
}

function parseKeyword(parser: Parser): Node {
  const { scanner } = parser;
  const { text, offset } = scanner.token;
  if (scanner.accept('if')) return parseConditional(parser, offset);
  if (scanner.accept('break')) return { kind: 'break', name: scanner.name('variable', 'a label such as $out'), offset };
  if (scanner.accept('try')) {
    const term = (): Node => scanner.nested(() => parseTerm(parser));
    return { kind: 'try', body: term(), handler: scanner.accept('catch') ? term() : undefined, offset };
  }
  if (text === 'reduce' || text === 'foreach') return parseFold(parser, text);
  if (text === 'def' || text === 'label') return parser.query();
  if (text === 'import' || text === 'include' || text === 'module') {
    throw new JqSyntaxError(`"${text}" is not available: there are no modules; define functions with "def"`, offset);
  }
  throw scanner.unexpected('an expression');
}

function parseConditional(parser: Parser, offset: number): Node {
  const { scanner } = parser;
  const condition = queryUntil(parser, 'then');
  const then = parser.query();
  let otherwise = identityAt(offset);
  if (scanner.at('elif')) otherwise = scanner.nested(() => parseConditional(parser, scanner.next().offset));
  else if (scanner.accept('else')) otherwise = queryUntil(parser, 'end');
  else if (!scanner.accept('end')) throw scanner.unexpected('"elif", "else" or "end"');
  return { kind: 'if', condition, then, otherwise, offset };
}

function parseFold(parser: Parser, kind: 'reduce' | 'foreach'): Node {
  const { scanner } = parser;
  const { offset } = scanner.next();
  const source = scanner.nested(parser.operation);
  scanner.expect('as');
  const patterns = parsePatterns(parser);
  scanner.expect('(');
  const fold = { source, patterns, initial: queryUntil(parser, ';'), update: parser.query(), offset };
  const extract = kind === 'foreach' && scanner.accept(';') ? parser.query() : identityAt(offset);
  scanner.expect(')');
  return kind === 'reduce' ? { kind, ...fold } : { kind, ...fold, extract };
}
