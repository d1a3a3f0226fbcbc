import type { Json } from '../../core/json.ts';
import { allocateString, spend, spendOnText } from '../runtime/budget.ts';
import { elementsOf } from '../values/access.ts';
import { reject } from '../values/describe.ts';
import { isContainer } from '../values/kinds.ts';
import { concatenate, fromUtf8, utf8 } from '../values/text.ts';
import { toJson, toText } from '../values/to-json.ts';

type Format = (input: Json) => string;

function escaper(special: RegExp, replacements: Record<string, string>): (text: string) => string {
  return (text) => {
    spendOnText(text);
    const escaped = text.replace(special, (character) => (spend(2), replacements[character] ?? character));
    allocateString(escaped.length);
    return escaped;
  };
}

const escapeHtml = escaper(/[<>&'"]/g, { '<': '&lt;', '>': '&gt;', '&': '&amp;', "'": '&apos;', '"': '&quot;' });
const escapeCsv = escaper(/"/g, { '"': '""' });
const escapeTsv = escaper(/[\t\r\n\\]/g, { '\t': '\\t', '\r': '\\r', '\n': '\\n', '\\': '\\\\' });
const escapeShell = escaper(/'/g, { "'": "'\\''" });

function joinWith(separator: string, items: Json[], show: Format): string {
  return items.reduce(
    (line: string, item, position) => concatenate(line, (position > 0 ? separator : '') + show(item)),
    '',
  );
}

function row(name: string, separator: string, quote: (text: string) => string): Format {
  return (input) => {
    if (!Array.isArray(input)) reject(input, `cannot be ${name}-formatted, only array`);
    return joinWith(separator, elementsOf(input), (cell) => {
      if (isContainer(cell)) reject(cell, 'is not valid in a csv row');
      return typeof cell === 'string' ? quote(cell) : cell === null || Number.isNaN(cell) ? '' : toText(cell);
    });
  };
}

function shellWords(input: Json): string {
  return joinWith(' ', Array.isArray(input) ? elementsOf(input) : [input], (word) => {
    if (isContainer(word)) reject(word, 'can not be escaped for shell');
    return typeof word === 'string' ? `'${escapeShell(word)}'` : toText(word);
  });
}

function encodeUri(input: Json): string {
  const bytes = utf8(toText(input));
  spend(bytes.length);
  // The trip through UTF-8 replaces lone surrogates, which encodeURIComponent refuses.
  const encoded = encodeURIComponent(fromUtf8(bytes)).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  allocateString(encoded.length);
  return encoded;
}

function decodeUri(input: Json): string {
  const text = toText(input);
  spendOnText(text);
  allocateString(text.length);
  try {
    return decodeURIComponent(text);
  } catch {
    return reject(text, 'is not a valid uri encoding');
  }
}

/** The encodings of RFC 4648: `width` bits a character, padded to a multiple of `block` characters. */
interface Radix {
  name: string;
  alphabet: string;
  width: number;
  block: number;
}

const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';
const BASE64: Radix = {
  name: 'base64',
  alphabet: `${LETTERS}${LETTERS.toLowerCase()}0123456789+/`,
  width: 6,
  block: 4,
};
const BASE32: Radix = { name: 'base32', alphabet: `${LETTERS}234567`, width: 5, block: 8 };
const BYTES_PER_STEP = 4;

function encoder({ alphabet, width, block }: Radix): Format {
  return (input) => {
    const bytes = utf8(toText(input));
    const digits = Math.ceil((bytes.length * 8) / width);
    spend(Math.ceil(bytes.length / BYTES_PER_STEP));
    allocateString(digits);
    const encoded = new Uint8Array(Math.ceil(digits / block) * block).fill('='.charCodeAt(0));
    for (let digit = 0; digit < digits; digit++) {
      const bit = digit * width;
      const window = ((bytes[bit >> 3] ?? 0) << 8) | (bytes[(bit >> 3) + 1] ?? 0);
      encoded[digit] = alphabet.charCodeAt((window >> (16 - width - (bit & 7))) & (alphabet.length - 1));
    }
    return fromUtf8(encoded);
  };
}

function decoder({ name, alphabet, width }: Radix): Format {
  return (input) => {
    const text = toText(input);
    spend(Math.ceil(text.length / BYTES_PER_STEP));
    allocateString(text.length);
    const [digits = ''] = text.split('=', 1);
    const bytes = new Uint8Array(Math.floor((digits.length * width) / 8));
    let [window, bits, length] = [0, 0, 0];
    for (const digit of digits) {
      const value = alphabet.indexOf(digit);
      if (value < 0) reject(text, `is not valid ${name} data`);
      window = (window << width) | value;
      if ((bits += width) >= 8) bytes[length++] = window >> (bits -= 8);
    }
    if (bits >= width) reject(text, `trailing ${name} byte found`);
    return fromUtf8(bytes);
  };
}

export const FORMATS: ReadonlyMap<string, Format> = new Map<string, Format>([
  ['text', toText],
  ['json', (input) => toJson(input)],
  ['html', (input) => escapeHtml(toText(input))],
  ['uri', encodeUri],
  ['urid', decodeUri],
  ['csv', row('csv', ',', (cell) => `"${escapeCsv(cell)}"`)],
  ['tsv', row('tsv', '\t', escapeTsv)],
  ['sh', shellWords],
  ['base64', encoder(BASE64)],
  ['base64d', decoder(BASE64)],
  ['base32', encoder(BASE32)],
  ['base32d', decoder(BASE32)],
]);
