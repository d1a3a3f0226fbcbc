import { foldCase, ignoringCase, isWord } from './characters.ts';
import type { CharacterTest } from './characters.ts';
import { PatternReader, invalid } from './source.ts';

export type PositionTest = (text: string, position: number) => boolean;

export type RegexNode =
  | { kind: 'character'; test: CharacterTest }
  | { kind: 'anchor'; test: PositionTest }
  | { kind: 'sequence' | 'choice'; items: RegexNode[] }
  | { kind: 'repeat'; body: RegexNode; least: number; most: number; lazy: boolean }
  | { kind: 'group'; body: RegexNode; number: number }
  | { kind: 'atomic'; body: RegexNode }
  | { kind: 'look'; body: RegexNode; behind: boolean; negated: boolean }
  | { kind: 'reference'; group: number | string; ignoreCase: boolean }
  | { kind: 'keep' };

/** The letters are those of `(?imsx)`: ignore case, anchors match at lines, dot matches newline, free spacing. */
export type RegexFlags = Record<'i' | 'm' | 's' | 'x', boolean>;

const MAX_NESTING = 100;
const NEWLINE = 10;

export function codePointBefore(text: string, position: number): number | undefined {
  const pair = text.codePointAt(position - 2) ?? 0;
  return pair > 0xffff ? pair : text.codePointAt(position - 1);
}

const isWordAt = (code: number | undefined): boolean => code !== undefined && isWord(code);
const atStart: PositionTest = (_text, position) => position === 0;
const atEnd: PositionTest = (text, position) => position === text.length;
const atLastLineEnd: PositionTest = (text, position) => position >= text.length - 1 && atLineEnd(text, position);
const atLineStart: PositionTest = (text, position) =>
  position === 0 || (text[position - 1] === '\n' && position < text.length);
const atLineEnd: PositionTest = (text, position) => position === text.length || text[position] === '\n';
const atBoundary: PositionTest = (text, position) =>
  isWordAt(codePointBefore(text, position)) !== isWordAt(text.codePointAt(position));

const ANCHORS: Record<string, PositionTest> = {
  A: atStart,
  z: atEnd,
  Z: atLastLineEnd,
  b: atBoundary,
  B: (text, position) => !atBoundary(text, position),
};
const QUANTIFIERS: Record<string, [least: number, most: number]> = {
  '*': [0, Infinity],
  '+': [1, Infinity],
  '?': [0, 1],
};

/** Parses the Perl flavour of Oniguruma's syntax, which jq uses. `names` has an entry for each capturing group. */
export function parseRegex(pattern: string, options: RegexFlags): { expression: RegexNode; names: (string | null)[] } {
  const parser = new RegexParser(pattern);
  const expression = parser.choice(options, 0);
  if (!parser.source.ended) invalid('unmatched close parenthesis');
  return { expression, names: parser.names };
}

function literal(code: number, { i }: RegexFlags): RegexNode {
  const wanted = i ? foldCase(code) : code;
  const test: CharacterTest = (other) => other === wanted;
  return { kind: 'character', test: i ? ignoringCase(test) : test };
}

class RegexParser {
  readonly source: PatternReader;
  readonly names: (string | null)[] = [];

  constructor(pattern: string) {
    this.source = new PatternReader(pattern);
  }

  choice(outer: RegexFlags, nesting: number): RegexNode {
    // A copy, because `(?i)` changes the options until the end of its group.
    const options = { ...outer };
    const choices: RegexNode[] = [];
    do {
      const items = [];
      while (this.hasTerm(options)) items.push(this.quantified(this.atom(options, nesting), options, nesting));
      choices.push({ kind: 'sequence', items });
    } while (this.source.accept('|'));
    return { kind: 'choice', items: choices };
  }

  private hasTerm(options: RegexFlags): boolean {
    const { source } = this;
    while (source.take(/\(\?#[^)]*\)/y) ?? (options.x && source.take(/\s+|#[^\n]*/y)));
    return !source.ended && !source.at('|') && !source.at(')');
  }

  private quantified(body: RegexNode, options: RegexFlags, nesting: number): RegexNode {
    const { source } = this;
    if (nesting > MAX_NESTING) invalid('parse depth limit over');
    const match = this.hasTerm(options) && source.take(/[*+?]|\{(\d+)(?:(,)(\d*))?\}/y);
    if (!match) return body;
    const [symbol, from, comma, to] = match;
    const [least, most] = QUANTIFIERS[symbol] ?? [Number(from), comma ? Number(to || Infinity) : Number(from)];
    if (most < least) invalid('upper bound is less than lower bound in repeat range');
    const repeat: RegexNode = { kind: 'repeat', body, least, most, lazy: source.accept('?') };
    return this.quantified(source.accept('+') ? { kind: 'atomic', body: repeat } : repeat, options, nesting + 1);
  }

  private atom(options: RegexFlags, nesting: number): RegexNode {
    const { source } = this;
    if (source.accept('(')) return this.group(options, nesting + 1);
    if (source.accept('[')) return { kind: 'character', test: source.characterClass(options.i) };
    if (source.accept('.')) return { kind: 'character', test: options.s ? () => true : (code) => code !== NEWLINE };
    if (source.accept('^')) return { kind: 'anchor', test: options.m ? atLineStart : atStart };
    if (source.accept('$')) return { kind: 'anchor', test: options.m ? atLineEnd : atLastLineEnd };
    if (source.accept('\\')) return this.escape(options);
    if (source.take(/[*+?]/y)) invalid('target of repeat operator is not specified');
    return literal(source.codePoint('premature end of pattern'), options);
  }

  private escape(options: RegexFlags): RegexNode {
    const { source } = this;
    const anchor = ANCHORS[source.take(/[AzZbB]/y)?.[0] ?? ''];
    if (anchor) return { kind: 'anchor', test: anchor };
    const reference = source.take(/([1-9]\d?)(?!\d)|k<(\w+)>|k'(\w+)'/y);
    if (reference) {
      const name = reference[1] ?? reference[2] ?? reference[3] ?? '';
      return { kind: 'reference', group: /^\d+$/.test(name) ? Number(name) : name, ignoreCase: options.i };
    }
    const quoted = source.take(/Q(.*?)(?:\\E|$)/sy)?.[1];
    if (quoted !== undefined) {
      return { kind: 'sequence', items: Array.from(quoted, (each) => literal(each.codePointAt(0) as number, options)) };
    }
    if (source.accept('K')) return { kind: 'keep' };
    if (source.accept('N')) return { kind: 'character', test: (code) => code !== NEWLINE };
    if (source.accept('R')) return parseRegex('(?>\\r\\n|[\\n-\\r\\x85\\u2028\\u2029])', options).expression;
    const unsupported = source.take(/[GXyY]|g[<']/y);
    if (unsupported) invalid(`\\${unsupported[0].charAt(0)} is not supported`);
    const escaped = source.escape();
    return typeof escaped === 'number' ? literal(escaped, options) : { kind: 'character', test: escaped };
  }

  private group(options: RegexFlags, nesting: number): RegexNode {
    const { source } = this;
    if (nesting > MAX_NESTING) invalid('parse depth limit over');
    const body = (inner = options): RegexNode => {
      const expression = this.choice(inner, nesting);
      return source.accept(')') ? expression : invalid('end pattern with unmatched parenthesis');
    };
    if (!source.accept('?')) return { kind: 'group', number: this.names.push(null), body: body() };
    if (source.accept('>')) return { kind: 'atomic', body: body() };
    const look = source.take(/(<?)([=!])/y);
    if (look) return { kind: 'look', behind: look[1] === '<', negated: look[2] === '!', body: body() };
    const named = source.take(/P?<([^\d>][^>]*)>|'([^\d'][^']*)'/y);
    if (named) return { kind: 'group', number: this.names.push(named[1] ?? named[2] ?? null), body: body() };
    const [, on = '', off = '', ending] =
      source.take(/([imsx]*)(?:-([imsx]*))?([:)])/y) ?? invalid('undefined group option');
    const changed = ending === ':' ? { ...options } : options;
    for (const letter of on) changed[letter as keyof RegexFlags] = true;
    for (const letter of off) changed[letter as keyof RegexFlags] = false;
    return ending === ':' ? body(changed) : { kind: 'sequence', items: [] };
  }
}
