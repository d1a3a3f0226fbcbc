import { JqSyntaxError } from '../errors.ts';
import { MAX_NESTING, TOO_DEEP } from './ast.ts';

export interface JqToken {
  kind: 'word' | 'field' | 'variable' | 'format' | 'number' | 'symbol' | 'end';
  /** As written, with any leading `.`, `$` or `@`. */
  text: string;
  offset: number;
}

const TOKENS: [JqToken['kind'], RegExp][] = [
  ['field', /\.[a-zA-Z_]\w*/y],
  ['word', /[a-zA-Z_]\w*/y],
  ['variable', /\$[a-zA-Z_]\w*/y],
  ['number', /(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?/y],
  ['symbol', /\?\/\/|\/\/=?|\.\.|[-+*/%|=<>!]=|[-+*/%|=<>.,:;?()[\]{}"]/y],
  ['format', /@\w+/y],
];

const ESCAPES = new Map(
  Object.entries({ '"': '"', '\\': '\\', '/': '/', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' }),
);

/** Reads one token ahead and no further, because the text after a quote follows other rules. */
export class Scanner {
  token: JqToken;
  private readonly source: string;
  private position = 0;
  private nesting = 0;
  private counted = { offset: 0, line: 1 };

  constructor(source: string) {
    this.source = source;
    this.token = this.scan();
  }

  next(): JqToken {
    const token = this.token;
    this.token = this.scan();
    return token;
  }

  at(text: string): boolean {
    return this.token.text === text;
  }

  accept(text: string): boolean {
    if (!this.at(text)) return false;
    this.next();
    return true;
  }

  expect(text: string): void {
    if (!this.accept(text)) throw this.unexpected(`"${text}"`);
  }

  /** Takes a token of the given kind and returns its name without the sigil. */
  name(kind: 'word' | 'variable', expected: string): string {
    if (this.token.kind !== kind) throw this.unexpected(expected);
    return this.next().text.slice(kind === 'word' ? 0 : 1);
  }

  /** Takes only the `?` of a `?//`, for `.a?//1`. */
  splitQuestionMark(): void {
    this.position = this.token.offset + 1;
    this.next();
  }

  unexpected(expected: string): JqSyntaxError {
    const { kind, text, offset } = this.token;
    const found = kind === 'end' ? 'the end of the expression' : text === '"' ? 'a string' : `"${text}"`;
    return new JqSyntaxError(`expected ${expected} but found ${found}`, offset);
  }

  nested<T>(parse: () => T): T {
    if (++this.nesting > MAX_NESTING) throw new JqSyntaxError(TOO_DEEP, this.token.offset);
    const result = parse();
    this.nesting--;
    return result;
  }

  /** The line of the current token. */
  line(): number {
    const { counted } = this;
    while (counted.offset < this.token.offset) if (this.source[counted.offset++] === '\n') counted.line++;
    return counted.line;
  }

  /** Reads the string that the current token opens; `interpolation` parses what is inside each `\( )`. */
  string<T>(interpolation: () => T): (string | T)[] {
    const start = this.token.offset;
    const parts: (string | T)[] = [];
    let text = '';
    for (let character; (character = this.source[this.position++]) !== '"';) {
      if (character === undefined) throw new JqSyntaxError('this string has no closing quote', start);
      if (character !== '\\') text += character;
      else if (this.source[this.position] !== '(') text += this.escape();
      else {
        this.position++;
        this.next();
        parts.push(text, interpolation());
        if (!this.at(')')) throw this.unexpected('")"');
        text = '';
      }
    }
    this.next();
    return [...parts, text];
  }

  private escape(): string {
    const letter = this.source[this.position++] ?? '';
    const simple = ESCAPES.get(letter);
    if (simple !== undefined) return simple;
    const digits = this.source.slice(this.position, this.position + 4);
    if (letter !== 'u' || !/^[\da-f]{4}$/i.test(digits)) {
      throw new JqSyntaxError(`"\\${letter}" is not a valid escape; write a backslash as "\\\\"`, this.position - 2);
    }
    this.position += 4;
    return String.fromCharCode(parseInt(digits, 16));
  }

  private scan(): JqToken {
    this.skipBlanks();
    const offset = this.position;
    if (offset >= this.source.length) return { kind: 'end', text: '', offset: this.source.length };
    for (const [kind, pattern] of TOKENS) {
      pattern.lastIndex = offset;
      if (!pattern.test(this.source)) continue;
      this.position = pattern.lastIndex;
      return { kind, text: this.source.slice(offset, this.position), offset };
    }
    const [character] = this.source.slice(offset, offset + 2);
    const advice = character === "'" ? '; strings take double quotes' : '';
    throw new JqSyntaxError(`unexpected character ${JSON.stringify(character)}${advice}`, offset);
  }

  private skipBlanks(): void {
    let inComment = false;
    for (let character; (character = this.source[this.position]) !== undefined; this.position++) {
      if (character === '\n') inComment = false;
      else if (character === '#') inComment = true;
      // A backslash carries a comment over the end of its line.
      else if (inComment && character === '\\')
        this.position += this.source.startsWith('\r\n', this.position + 1) ? 2 : 1;
      else if (!inComment && !' \t\r'.includes(character)) return;
    }
  }
}
