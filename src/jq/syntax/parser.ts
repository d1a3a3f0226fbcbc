import { JqSyntaxError } from '../errors.ts';
import { identityAt } from './ast.ts';
import type { Arithmetic, Assignment, Comparison, FunctionDefinition, Node } from './ast.ts';
import { parsePatterns } from './patterns.ts';
import { Scanner } from './scanner.ts';
import { KEYWORDS, parseTerm } from './terms.ts';
import type { Parser } from './keys.ts';

/** From the loosest to the tightest. */
const LEVELS: { operators: string[]; groups: 'left' | 'right' | 'never' }[] = [
  { operators: ['//'], groups: 'right' },
  { operators: ['=', '|=', '+=', '-=', '*=', '/=', '%=', '//='], groups: 'never' },
  { operators: ['or'], groups: 'left' },
  { operators: ['and'], groups: 'left' },
  { operators: ['==', '!=', '<', '<=', '>', '>='], groups: 'never' },
  { operators: ['+', '-'], groups: 'left' },
  { operators: ['*', '/', '%'], groups: 'left' },
];
const ASSIGNMENT_LEVEL = 1;
const levelOf = (text: string): number => LEVELS.findIndex((level) => level.operators.includes(text));

export function parse(source: string): Node {
  const scanner = new Scanner(source);
  const parser: Parser = {
    scanner,
    query: () => parsePipe(parser, true),
    memberValue: () => parsePipe(parser, false),
    operation: () => parseOperation(parser, 0),
  };
  const program = scanner.at('') ? identityAt(0) : parser.query();
  if (scanner.token.kind !== 'end') throw scanner.unexpected('an operator or the end of the expression');
  return program;
}

/** `commas` is off in an object's value, where a comma starts the next member. */
function parsePipe(parser: Parser, commas: boolean): Node {
  const { scanner } = parser;
  return scanner.nested(() => {
    const first = parseClause(parser, commas);
    const items = [first];
    while (commas && scanner.accept(',')) items.push(parseClause(parser, commas));
    const left: Node = items.length > 1 ? { kind: 'comma', items, offset: first.offset } : first;
    return scanner.accept('|') ? { kind: 'pipe', left, right: parsePipe(parser, commas), offset: left.offset } : left;
  });
}

/** An operation, or one of the forms whose scope runs to the end of the pipe: `def`, `label` and `as`. */
function parseClause(parser: Parser, commas: boolean): Node {
  const { scanner } = parser;
  const { offset } = scanner.token;
  if (scanner.at('def')) {
    const definitions = [];
    while (scanner.accept('def')) definitions.push(parseDefinition(parser));
    return {
      kind: 'define',
      definitions,
      rest: scanner.at('') ? identityAt(offset) : parsePipe(parser, commas),
      offset,
    };
  }
  if (scanner.accept('label')) {
    const name = scanner.name('variable', 'a label such as $out');
    scanner.expect('|');
    return { kind: 'label', name, body: parsePipe(parser, commas), offset };
  }
  const source = parser.operation();
  if (!scanner.accept('as')) return source;
  const patterns = parsePatterns(parser);
  scanner.expect('|');
  return { kind: 'bind', source, patterns, body: parsePipe(parser, commas), offset };
}

function parseDefinition(parser: Parser): FunctionDefinition {
  const { scanner } = parser;
  if (KEYWORDS.has(scanner.token.text)) throw scanner.unexpected('a function name');
  const name = scanner.name('word', 'a function name');
  const parameters = [];
  if (scanner.accept('(')) {
    do {
      const byValue = scanner.token.kind === 'variable';
      parameters.push({ name: scanner.name(byValue ? 'variable' : 'word', 'a parameter name'), byValue });
    } while (scanner.accept(';'));
    scanner.expect(')');
  }
  scanner.expect(':');
  const body = parser.query();
  scanner.expect(';');
  return { name, parameters, body };
}

function parseOperation(parser: Parser, loosest: number): Node {
  const { scanner } = parser;
  let left = parseTerm(parser);
  for (let level; (level = levelOf(scanner.token.text)) >= loosest;) {
    const groups = LEVELS[level]?.groups;
    const { text, offset } = scanner.next();
    const rightLevel = groups === 'right' ? level : level + 1;
    const right = scanner.nested(() => parseOperation(parser, rightLevel));
    if (groups === 'never' && levelOf(scanner.token.text) === level) {
      throw new JqSyntaxError(`"${scanner.token.text}" cannot follow "${text}"; add parentheses`, scanner.token.offset);
    }
    if (text === 'and' || text === 'or') left = { kind: text, left, right, offset };
    else if (text === '//') left = { kind: 'alternative', left, right, offset };
    else if (level === ASSIGNMENT_LEVEL) left = { kind: 'assign', operator: text as Assignment, left, right, offset };
    else left = { kind: 'binary', operator: text as Arithmetic | Comparison, left, right, offset };
  }
  return left;
}
