import { spend } from '../runtime/budget.ts';

export type CharacterTest = (code: number) => boolean;

const ASCII = 128;
const STEPS_PER_LOOKUP = 2;
const STEPS_PER_UNKNOWN_NAME = 500;

/** A test that uses V8's Unicode tables. They are slow to load, so the pattern is compiled on first use. */
function unicode(members: string): CharacterTest {
  let pattern: RegExp | undefined;
  const remembered: boolean[] = [];
  const lookUp = (code: number): boolean =>
    (pattern ??= new RegExp(`[${members}]`, 'u')).test(String.fromCodePoint(code));
  return (code) => (code < ASCII ? (remembered[code] ??= lookUp(code)) : (spend(STEPS_PER_LOOKUP), lookUp(code)));
}

export const isWord = unicode('\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}');
const isDigit = unicode('\\p{Nd}');
const isSpace = unicode('\\p{White_Space}');

export const not =
  (test: CharacterTest): CharacterTest =>
  (code) =>
    !test(code);

export const SHORTHAND_CLASSES = new Map(
  Object.entries({ d: isDigit, D: not(isDigit), s: isSpace, S: not(isSpace), w: isWord, W: not(isWord) }),
);

export const POSIX_CLASSES = new Map(
  Object.entries({
    alnum: unicode('\\p{Alphabetic}\\p{Nd}'),
    alpha: unicode('\\p{Alphabetic}'),
    ascii: unicode('\\p{ASCII}'),
    blank: unicode('\\t\\p{Zs}'),
    cntrl: unicode('\\p{Cc}'),
    digit: isDigit,
    graph: unicode('^\\p{White_Space}\\p{Cc}\\p{Cn}\\p{Cs}'),
    lower: unicode('\\p{Lowercase}'),
    print: unicode('^\\p{Cc}\\p{Cn}\\p{Cs}'),
    punct: unicode('\\p{P}$+<=>^`|~'),
    space: isSpace,
    upper: unicode('\\p{Uppercase}'),
    word: isWord,
    xdigit: unicode('0-9a-fA-F'),
  }),
);

/** Only valid names are kept, so Unicode bounds the size. */
const properties = new Map<string, CharacterTest>();

/** `\p{name}`: a POSIX class, a general category, a binary property or a script. */
export function property(name: string): CharacterTest | undefined {
  const known = POSIX_CLASSES.get(name.toLowerCase()) ?? properties.get(name);
  if (known) return known;
  const members = /^\w+$/.test(name) ? [`\\p{${name}}`, `\\p{Script=${name}}`].find(isValid) : undefined;
  if (members === undefined) spend(STEPS_PER_UNKNOWN_NAME);
  else properties.set(name, unicode(members));
  return properties.get(name);
}

function isValid(source: string): boolean {
  try {
    return new RegExp(source, 'u').unicode;
  } catch {
    return false;
  }
}

/** A change of case that would give several characters, such as ß to SS, is left out. */
function recased(code: number, change: 'toLowerCase' | 'toUpperCase'): number {
  const original = String.fromCodePoint(code);
  const changed = original[change]();
  return changed.length === original.length ? (changed.codePointAt(0) as number) : code;
}

export const foldCase = (code: number): number => recased(recased(code, 'toUpperCase'), 'toLowerCase');

export function ignoringCase(test: CharacterTest): CharacterTest {
  return (code) => (spend(STEPS_PER_LOOKUP), test(code) || test(foldCase(code)) || test(recased(code, 'toUpperCase')));
}
