import { spend } from '../runtime/budget.ts';
import { raise } from '../runtime/signals.ts';
import { POSIX_CLASSES, SHORTHAND_CLASSES, ignoringCase, not, property } from './characters.ts';
import type { CharacterTest } from './characters.ts';

const CONTROLS = new Map(Object.entries({ a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, e: 27 }));
const MEMBERS_PER_STEP = 4;

export function invalid(problem: string): never {
  raise(`Regex failure: ${problem}`);
}

/** A cursor in a pattern, which also reads the parts that stand for one character. */
export class PatternReader {
  private readonly text: string;
  private position = 0;

  constructor(text: string) {
    this.text = text;
  }

  get ended(): boolean {
    return this.position >= this.text.length;
  }

  at(text: string): boolean {
    return this.text.startsWith(text, this.position);
  }

  accept(text: string): boolean {
    const found = this.at(text);
    if (found) this.position += text.length;
    return found;
  }

  /** `pattern` must be sticky. */
  take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.text);
    if (match) this.position = pattern.lastIndex;
    return match;
  }

  codePoint(whenEnded: string): number {
    const code = this.text.codePointAt(this.position) ?? invalid(whenEnded);
    this.position += code > 0xffff ? 2 : 1;
    return code;
  }

  /** What follows a backslash, where that is a character or a class of them. */
  escape(): number | CharacterTest {
    const named = this.take(/([pP])\{(\^?)([^}]{0,64})\}/y);
    if (named) {
      const [, letter, caret, name = ''] = named;
      const test = property(name) ?? invalid(`invalid character property name {${name}}`);
      return (letter === 'P') === (caret === '^') ? test : not(test);
    }
    const hex = this.take(/x\{([\da-fA-F]{1,8})\}|x([\da-fA-F]{1,2})|u([\da-fA-F]{4})/y);
    if (hex) {
      const code = parseInt(hex[1] ?? hex[2] ?? hex[3] ?? '', 16);
      return code <= 0x10ffff ? code : invalid('invalid code point value');
    }
    const octal = this.take(/[0-7]{1,3}/y);
    if (octal) return parseInt(octal[0], 8);
    if (this.accept('c')) return this.codePoint('end pattern at control') & 0x1f;
    const code = this.codePoint('end pattern at escape');
    const letter = String.fromCodePoint(code);
    return SHORTHAND_CLASSES.get(letter) ?? CONTROLS.get(letter) ?? code;
  }

  /** What follows a `[`. */
  characterClass(ignoreCase: boolean): CharacterTest {
    const negated = this.accept('^');
    const members: CharacterTest[] = [];
    do members.push(this.range());
    while (!this.accept(']'));
    const steps = Math.floor(members.length / MEMBERS_PER_STEP);
    const exact: CharacterTest = (code) => (spend(steps), members.some((member) => member(code)));
    const test = ignoreCase ? ignoringCase(exact) : exact;
    return negated ? not(test) : test;
  }

  private range(): CharacterTest {
    const low = this.member();
    if (typeof low !== 'number') return low;
    if (this.at('-]') || !this.accept('-')) return (code) => code === low;
    const high = this.member();
    if (typeof high !== 'number') invalid('char-class value at end of range');
    if (high < low) invalid('empty range in char class');
    return (code) => code >= low && code <= high;
  }

  private member(): number | CharacterTest {
    const posix = this.take(/\[:(\^?)([a-z]+):\]/y);
    if (!posix) return this.accept('\\') ? this.escape() : this.codePoint('premature end of char-class');
    const test = POSIX_CLASSES.get(posix[2] ?? '') ?? invalid('invalid POSIX bracket type');
    return posix[1] ? not(test) : test;
  }
}
