// openapi-sampler gets common patterns wrong, such as `\d+`. This reads a pattern loosely, and checks what it has made.

const TOKEN =
  /\[(?:\\.|[^\]\\])*\]|\\[pP]\{[^}]*\}|\\u\w{4}|\\x\w\w|\\.|\(\?(?:<?[=!]|:|<\w+>)|\{\d+(?:,\d*)?\}\??|[*+?]\??|./gs;
const QUANTIFIER = /^(?:[*+?]|\{(\d+)(,?)(\d*)\})/;
const CHARACTERS = [...'a1A', ...Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index))];
/** How many more times than it must a part is repeated, to reach a least length. */
const EXTRA_REPEATS = [0, 1, 2, 4, 8, 16, 32];
const LONGEST_TEXT = 1000;

const regExpOf = (pattern: string) => new RegExp(pattern, /\\[pP]\{/.test(pattern) ? 'u' : '');

function repeated(part: string, quantifier: string, extra: number): string {
  const [, least, comma, most] = QUANTIFIER.exec(quantifier)!;
  const fewest = Number(least ?? quantifier.startsWith('+'));
  const limit = quantifier.startsWith('?') ? 1 : least && !comma ? fewest : Number(most || Infinity);
  return part.repeat(Math.min(fewest + extra, limit, LONGEST_TEXT)).slice(0, LONGEST_TEXT);
}

/** Takes the tokens up to the end of the group, and gives a text for its first alternative. */
function readGroup(tokens: string[], extra: number): string {
  const parts: string[] = [];
  for (let token; (token = tokens.shift()) !== undefined && token !== ')';) {
    if (token === '|') {
      readGroup(tokens, extra);
      break;
    }
    if (QUANTIFIER.test(token)) parts.push(repeated(parts.pop() ?? '', token, extra));
    else if (token.startsWith('(')) {
      const inner = readGroup(tokens, extra);
      parts.push(/[=!]$/.test(token) ? '' : inner);
    } else if (!/^(?:[$^]|\\[bB])$/.test(token)) {
      const one = regExpOf(token);
      parts.push(CHARACTERS.find((character) => one.test(character)) ?? token);
    }
  }
  return parts.join('');
}

/** Texts that match a regular expression: those of `known` that do, and then made-up ones, shortest first. */
export function textsMatching(pattern: string, known: string[] = []): string[] {
  try {
    const made = EXTRA_REPEATS.map((extra) => readGroup(pattern.match(TOKEN) ?? [], extra));
    const whole = regExpOf(pattern);
    return [...new Set([...known, ...made])].filter((text) => whole.test(text));
  } catch {
    // It is no regular expression of JavaScript's.
    return [];
  }
}
