import { literalAt } from './ast.ts';
import type { Pattern, PatternMember } from './ast.ts';
import { parseKey } from './keys.ts';
import type { Parser } from './keys.ts';

/** What follows `as`: one pattern, or several joined by `?//`. */
export function parsePatterns(parser: Parser): Pattern[] {
  const patterns = [parsePattern(parser)];
  while (parser.scanner.accept('?//')) patterns.push(parsePattern(parser));
  return patterns;
}

function parsePattern(parser: Parser): Pattern {
  const { scanner } = parser;
  const closer = scanner.accept('[') ? ']' : scanner.accept('{') ? '}' : undefined;
  if (!closer) return { kind: 'name', name: scanner.name('variable', 'a pattern such as $name, [$a] or {key: $a}') };
  const members: PatternMember[] = [];
  scanner.nested(() => {
    do members.push(closer === ']' ? parseElement(parser, members.length) : parseMember(parser));
    while (scanner.accept(','));
  });
  scanner.expect(closer);
  // jq takes an array apart from its last element, which decides the error and the value of a repeated name.
  return { kind: 'members', members: closer === ']' ? members.reverse() : members };
}

function parseElement(parser: Parser, index: number): PatternMember {
  return { key: literalAt(parser.scanner.token.offset, index), patterns: [parsePattern(parser)] };
}

function parseMember(parser: Parser): PatternMember {
  const { scanner } = parser;
  const { kind, offset } = scanner.token;
  if (kind !== 'variable') {
    const key = parseKey(parser);
    scanner.expect(':');
    return { key, patterns: [parsePattern(parser)] };
  }
  const name = scanner.next().text.slice(1);
  const patterns: Pattern[] = [{ kind: 'name', name }];
  if (scanner.accept(':')) patterns.push(parsePattern(parser));
  return { key: literalAt(offset, name), patterns };
}
