import type { Json } from '../../core/json.ts';
import { allocateString, spend, spendOnText } from '../runtime/budget.ts';
import { MAX_VALUE_DEPTH, isContainer, keysOf } from './kinds.ts';

const STEPS_PER_VALUE = 3;

/** The shortest digits that read back as the same double, with jq's choice of when to use an exponent. */
export function formatNumber(value: number): string {
  if (Number.isNaN(value)) return 'null';
  if (value === 0) return Object.is(value, -0) ? '-0' : '0';
  const size = Math.min(Math.abs(value), Number.MAX_VALUE);
  if (size >= 1e-4 && size < 1e16) return String(value);
  spend(STEPS_PER_VALUE);
  const [mantissa = '', exponent = ''] = size.toExponential().split('e');
  const digits = mantissa.replace('.', '');
  const power = Number(exponent);
  const sign = value < 0 ? '-' : '';
  if (power > 0 && power < digits.length + 15) return sign + digits.padEnd(power + 1, '0');
  return `${sign}${mantissa}e${exponent.charAt(0)}${exponent.slice(1).padStart(2, '0')}`;
}

function quote(text: string, enough: number): string {
  spendOnText(text);
  return JSON.stringify(text.slice(0, enough)).replaceAll('\x7f', '\\u007f');
}

interface Open {
  values: Json[];
  keys: string[] | undefined;
  next: number;
}

/** Compact JSON, written without recursion. Once the text is longer than `enough`, the rest may be missing. */
export function toJson(root: Json, enough = Infinity): string {
  const open: Open[] = [];
  let text = '';
  const write = (piece: string): void => {
    allocateString(text.length + piece.length, piece.length);
    text += piece;
  };
  const begin = (prefix: string, value: Json): void => {
    spend(STEPS_PER_VALUE);
    if (open.length > MAX_VALUE_DEPTH) write(`${prefix}<skipped: too deep>`);
    else if (typeof value === 'string') write(prefix + quote(value, enough));
    else if (typeof value === 'number') write(prefix + formatNumber(value));
    else if (!isContainer(value)) write(prefix + String(value));
    else if (Array.isArray(value)) {
      write(`${prefix}[`);
      open.push({ values: value, keys: undefined, next: 0 });
    } else {
      write(`${prefix}{`);
      const keys = keysOf(value);
      open.push({ values: keys.map((key) => value[key] as Json), keys, next: 0 });
    }
  };
  begin('', root);
  for (let top; (top = open.at(-1)) && text.length <= enough;) {
    const position = top.next++;
    if (position === top.values.length) {
      write(top.keys ? '}' : ']');
      open.pop();
    } else {
      const label = top.keys ? `${quote(top.keys[position] as string, enough)}:` : '';
      begin(position > 0 ? `,${label}` : label, top.values[position] as Json);
    }
  }
  return text;
}

export function toText(value: Json): string {
  if (typeof value === 'string') return value;
  return typeof value === 'number' && Number.isSafeInteger(value) ? formatNumber(value) : toJson(value);
}
