import {
  type Decimal,
  fromBigInt,
  isBeyondSafeInteger,
  type Numeric,
  toBigInt,
  toDecimal,
} from '../../core/numbers.ts';
import { spend } from '../runtime/budget.ts';
import { callEnvironment } from '../runtime/evaluation.ts';
import { raise } from '../runtime/signals.ts';

// Fractions are doubles, and round as in jq. Whole numbers never round: the result is exact, or it is an error.

const STEPS_PER_EXACT_OPERATION = 16;
/** From here up, JSON writes a double with an exponent, so it is treated as approximate and not as a whole number. */
const FIRST_ESTIMATE = 1e21;

const isExact = () => callEnvironment((environment) => environment.keepsDigits?.() ?? true);

let nonFinite = 0;

/** Grows whenever a program makes NaN or an infinity, so that its caller need not search every result for one. */
export const nonFiniteCount = (): number => nonFinite;

export function counted<Value>(value: Value): Value {
  if (typeof value === 'number' && !Number.isFinite(value)) nonFinite++;
  return value;
}

/** A number that the program read from text, or from its own source. */
export const asRead = (number: Numeric): Numeric =>
  typeof number === 'bigint' && !isExact() ? Number(number) : counted(number);

function wouldRound(what: string): never {
  raise(`${what} would be rounded: a whole number beyond 2^53 is used only where the result is exact`);
}

/** For the functions that compute on doubles. */
export const toDouble = (number: Numeric): number =>
  typeof number === 'number' || BigInt(Number(number)) === number ? Number(number) : wouldRound(String(number));

const isWhole = (number: number) => Number.isInteger(number) && Math.abs(number) < FIRST_ESTIMATE;

/** The number that `above / below` is exactly, if data can hold it. */
function exactQuotient(above: bigint, below: bigint): Numeric | undefined {
  if (above % below === 0n) return fromBigInt(above / below);
  // A finite decimal has no more places than its divisor has bits.
  const places = below.toString(2).length;
  const double = Number(`${(above * 10n ** BigInt(places)) / below}e-${places}`);
  if (!Number.isFinite(double)) return undefined;
  const { digits, scale } = toDecimal(double);
  return digits * below === above * scale ? double : undefined;
}

const FRACTIONS = {
  '+': (a, b) => [a.digits * b.scale + b.digits * a.scale, a.scale * b.scale],
  '-': (a, b) => [a.digits * b.scale - b.digits * a.scale, a.scale * b.scale],
  '*': (a, b) => [a.digits * b.digits, a.scale * b.scale],
  '/': (a, b) => [a.digits * b.scale, a.scale * b.digits],
  '%': (a, b) => [(a.digits / a.scale) % (b.digits / b.scale), 1n],
} satisfies Record<string, (a: Decimal, b: Decimal) => [bigint, bigint]>;

const isOrdinary = (number: Numeric): number is number =>
  typeof number === 'number' && Math.abs(number) <= Number.MAX_SAFE_INTEGER;

/** The result of an operation, given what it is when both numbers are taken as doubles. The divisor is not zero. */
export function calculate(left: Numeric, sign: keyof typeof FRACTIONS, right: Numeric, inDoubles: number): Numeric {
  if (isOrdinary(inDoubles) && isOrdinary(left) && isOrdinary(right)) return inDoubles;
  if (typeof left === 'number' && typeof right === 'number') {
    if (sign === '/' || !isWhole(left) || !isWhole(right) || !isExact()) return counted(inDoubles);
  } else if (!Number.isFinite(Number(left)) || !Number.isFinite(Number(right))) return counted(inDoubles);
  spend(STEPS_PER_EXACT_OPERATION);
  const result = exactQuotient(...FRACTIONS[sign](toDecimal(left), toDecimal(right)));
  return result !== undefined && Number.isFinite(Number(result)) ? result : wouldRound(`${left} ${sign} ${right}`);
}

/** `pow`, which is exact for whole numbers. */
export function wholePower(base: number, exponent: number, inDoubles: number): Numeric {
  const applies = isBeyondSafeInteger(inDoubles) && isWhole(base) && isWhole(exponent) && isExact();
  return counted(applies ? fromBigInt(toBigInt(base) ** BigInt(exponent)) : inDoubles);
}
