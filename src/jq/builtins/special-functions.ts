// The functions of C's math library that JavaScript lacks, from their textbook series and integrals.
import { spend } from '../runtime/budget.ts';

/** Stirling's series is accurate to a double from here up. */
const STIRLING_FROM = 15;
const STIRLING_TERMS = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360];
const LARGEST_GAMMA_ARGUMENT = 171;

export function logGamma(x: number): number {
  if (Math.abs(x) === Infinity || (x <= 0 && Number.isInteger(x))) return Infinity;
  if (x < 0) return Math.log(Math.PI / Math.abs(Math.sin(Math.PI * (x % 2)))) - logGamma(1 - x);
  if (Number.isInteger(x) && x <= LARGEST_GAMMA_ARGUMENT) return Math.log(gamma(x));
  spend(STIRLING_FROM);
  let shift = 1;
  for (; x < STIRLING_FROM; x++) shift *= x;
  const correction = STIRLING_TERMS.reduceRight((sum, term) => sum / (x * x) + term, 0) / x;
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + correction - Math.log(shift);
}

export function gamma(x: number): number {
  if (x === 0) return 1 / x;
  if (x < 0) return Number.isInteger(x) ? NaN : Math.PI / (Math.sin(Math.PI * (x % 2)) * gamma(1 - x));
  if (!Number.isInteger(x) || x > LARGEST_GAMMA_ARGUMENT) return Math.exp(logGamma(x));
  spend(x);
  let factorial = 1;
  for (let factor = 2; factor < x; factor++) factorial *= factor;
  return factorial;
}

/** Below this the power series converges within the number of terms, and above it the continued fraction does. */
const ERF_SERIES_BELOW = 2;
const ERF_TERMS = 80;

export function erf(x: number): number {
  if (Math.abs(x) >= ERF_SERIES_BELOW) return Math.sign(x) * (1 - erfc(Math.abs(x)));
  spend(ERF_TERMS);
  let sum = 0;
  for (let n = 0, term = x; n < ERF_TERMS; term *= (2 * x * x) / (2 * ++n + 1)) sum += term;
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

export function erfc(x: number): number {
  if (!(x >= ERF_SERIES_BELOW)) return 1 - erf(x);
  spend(ERF_TERMS);
  let fraction = x;
  for (let n = ERF_TERMS; n > 0; n--) fraction = x + n / 2 / fraction;
  return Math.exp(-x * x) / (Math.sqrt(Math.PI) * fraction);
}

/** Simpson's rule, with more points the faster the function swings. */
function integrate(f: (t: number) => number, upto: number, swings: number): number {
  const intervals = 2 * Math.ceil(2000 + 50 * swings);
  spend(2 * intervals);
  const width = upto / intervals;
  let sum = f(0) + f(upto);
  for (let point = 1; point < intervals; point++) sum += (point % 2 ? 4 : 2) * f(point * width);
  return (sum * width) / 3;
}

export function besselJ(order: number, x: number): number {
  if (Number.isNaN(order + x)) return NaN;
  if (x === 0 || Math.abs(x) === Infinity) return x === 0 && order === 0 ? 1 : 0;
  return integrate((t) => Math.cos(order * t - x * Math.sin(t)), Math.PI, Math.abs(order) + Math.abs(x)) / Math.PI;
}

export function besselY(order: number, x: number): number {
  if (Number.isNaN(order + x) || x < 0) return NaN;
  if (x === 0 || x === Infinity) return x === 0 ? -Infinity : 0;
  const swings = Math.abs(order) + x;
  const wave = integrate((t) => Math.sin(x * Math.sin(t) - order * t), Math.PI, swings);
  const decay = (t: number): number =>
    Math.exp(order * t - x * Math.sinh(t)) + (-1) ** order * Math.exp(-order * t - x * Math.sinh(t));
  return (wave - integrate(decay, Math.asinh((50 + 50 * Math.abs(order)) / x), swings)) / Math.PI;
}
