import { setMember } from '../../core/json.ts';
import type { Json } from '../../core/json.ts';
import { type Numeric, readNumber } from '../../core/numbers.ts';
import { allocateElements, allocateObject, spend, spendOnText } from '../runtime/budget.ts';
import { raise } from '../runtime/signals.ts';
import { MAX_VALUE_DEPTH } from './kinds.ts';
import type { JsonContainer } from './kinds.ts';
import { asRead, counted } from './numbers.ts';

const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const BLANKS = /[ \t\r\n]*/y;
const BARE_WORD = /[^ \t\r\n[\]{}:,"]*/y;
const WORDS = new Map(Object.entries({ null: null, true: true, false: false }));
const STEPS_PER_VALUE = 8;

/** jq reads more than JSON's numbers: `+1`, `.5`, `1.`, `nan` and `infinity`. */
export function parseNumber(text: string): Numeric | undefined {
  if (NUMBER.test(text)) return asRead(readNumber(text));
  if (/^[+-]?nan$/i.test(text)) return counted(NaN);
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return counted(text.startsWith('-') ? -Infinity : Infinity);
  return undefined;
}

/** Not JSON.parse, whose grammar is narrower than jq's and whose messages change with the version of Node. */
export function fromJson(text: string): Json {
  spendOnText(text);
  return new Reader(text).document();
}

class Reader {
  private readonly text: string;
  private position = 0;

  constructor(text: string) {
    this.text = text;
  }

  document(): Json {
    const holder: Json[] = [];
    const open: JsonContainer[] = [];
    if (this.peek() === '') raise(`Expected JSON value (while parsing '${this.text}')`);
    do {
      const parent = open.at(-1) ?? holder;
      const key = Array.isArray(parent) ? '' : this.key();
      const value = this.beginValue();
      if (Array.isArray(parent)) parent.push(value);
      else setMember(parent, key, value);
      if (typeof value === 'object' && value !== null) {
        if (open.push(value) > MAX_VALUE_DEPTH) this.fail('Exceeds depth limit for parsing');
        if (this.peek() !== closerOf(value)) continue;
      }
      for (let top; (top = open.at(-1)) && this.accept(closerOf(top));) open.pop();
      if (open.length > 0 && !this.accept(',')) this.fail('Expected separator between values');
    } while (open.length > 0);
    if (this.peek() !== '') raise(`Unexpected extra JSON values (while parsing '${this.text}')`);
    return holder[0] as Json;
  }

  private key(): string {
    if (this.peek() !== '"') this.fail('Object keys must be strings');
    const key = this.string();
    if (!this.accept(':')) this.fail('Objects must consist of key:value pairs');
    return key;
  }

  /** A scalar, or an empty container that the values after it will fill. */
  private beginValue(): Json {
    spend(STEPS_PER_VALUE);
    allocateObject(0);
    allocateElements(1);
    if (this.accept('[')) return [];
    if (this.accept('{')) return {};
    if (this.peek() === '"') return this.string();
    const word = this.read(BARE_WORD);
    const value = WORDS.has(word) ? WORDS.get(word) : parseNumber(word);
    if (value !== undefined) return value;
    if (word === '') this.fail('Expected JSON value');
    return this.fail(/^(?:t|f|nu)/.test(word) ? 'Invalid literal' : 'Invalid numeric literal');
  }

  private string(): string {
    const start = this.position++;
    for (let character; (character = this.text[this.position++]) !== '"';) {
      if (character === undefined) this.fail('Unfinished string');
      if (character === '\\') this.position++;
    }
    try {
      return JSON.parse(this.text.slice(start, this.position)) as string;
    } catch {
      return this.fail('Invalid string');
    }
  }

  private read(pattern: RegExp): string {
    const start = (pattern.lastIndex = this.position);
    pattern.test(this.text);
    this.position = pattern.lastIndex;
    return this.text.slice(start, this.position);
  }

  private peek(): string {
    if (this.text.charAt(this.position) <= ' ') this.read(BLANKS);
    return this.text.charAt(this.position);
  }

  private accept(character: string): boolean {
    if (this.peek() !== character) return false;
    this.position++;
    return true;
  }

  private fail(problem: string): never {
    const { text } = this;
    const atEnd = this.position >= text.length;
    const lines = text.slice(0, this.position + 1).split('\n');
    spend(lines.length);
    const where = `${atEnd ? 'at EOF ' : ''}at line ${lines.length}, column ${lines.at(-1)?.length}`;
    raise(`${problem} ${where} (while parsing '${text}')`);
  }
}

const closerOf = (container: JsonContainer): string => (Array.isArray(container) ? ']' : '}');
