// A whole number beyond ±(2^53 − 1) is a BigInt, and every other number is a double. So each number has one
// representation, whatever produced it.

export type Numeric = number | bigint;

export const isNumeric = (value: unknown): value is Numeric => typeof value === 'number' || typeof value === 'bigint';

/** Whether a finite double is outside the range in which every whole number is exact. */
export const isBeyondSafeInteger = (value: number): boolean =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER && Number.isFinite(value);

/**
 * Converts to a double unless that would round. A BigInt beyond the range of doubles becomes infinite, which payloads
 * reject.
 */
export function fromBigInt(whole: bigint): Numeric {
  const double = Number(whole);
  return isBeyondSafeInteger(double) ? whole : double;
}

const WHOLE = /^([+-]?\d+)(?:\.0*)?$/;

/** The number that decimal text stands for. One with a fraction or an exponent is a double, whatever its size. */
export function readNumber(text: string): Numeric {
  const double = Number(text);
  const digits = isBeyondSafeInteger(double) && WHOLE.exec(text)?.[1];
  return digits ? BigInt(digits) : double;
}

/** The exact fraction `digits / scale`, where `scale` is a power of ten. */
export interface Decimal {
  digits: bigint;
  scale: bigint;
}

/**
 * A finite double counts as the digits that JSON writes for it. So 1e23 is a one and 23 zeros, although its binary
 * value differs.
 */
export function toDecimal(number: Numeric): Decimal {
  if (typeof number === 'bigint') return { digits: number, scale: 1n };
  const [mantissa, exponent] = number.toExponential().split('e') as [string, string];
  const [units, fraction = ''] = mantissa.split('.');
  const scale = 10n ** BigInt(Math.max(0, fraction.length - Number(exponent)));
  return { digits: BigInt(units + fraction.padEnd(Number(exponent), '0')), scale };
}

export const toBigInt = (whole: Numeric): bigint => toDecimal(whole).digits;

/** Negative if `left` is the smaller. NaN is below every number, itself included. */
export function compareNumbers(left: Numeric, right: Numeric): number {
  if (typeof left !== typeof right) {
    if (Number.isInteger(left)) left = toBigInt(left);
    if (Number.isInteger(right)) right = toBigInt(right);
  }
  return left === right ? 0 : left < right || Number.isNaN(left) ? -1 : 1;
}

/** Whether a BigInt and a double are the same number, which `===` never says. */
export const isSameAcrossForms = (one: unknown, other: unknown): boolean =>
  typeof one !== typeof other && isNumeric(one) && isNumeric(other) && compareNumbers(one, other) === 0;
