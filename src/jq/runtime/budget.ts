import { JqError } from '../errors.ts';

export const LIMITS = {
  steps: 10_000_000,
  /** An estimate of all bytes ever allocated. Nothing is subtracted, so it also bounds the time spent copying. */
  bytes: 256 * 2 ** 20,
  /** Expressions under way in unfinished calls: an estimate of the native stack that is the same on every machine. */
  depth: 1_500,
  stringLength: 2 ** 25,
  resultDepth: 1_000,
} as const;

const CONTAINER_BYTES = 32;
const ELEMENT_BYTES = 8;
const MEMBER_BYTES = 64;
const CHARACTERS_PER_STEP = 16;

/** What the running evaluation has used. Evaluation is synchronous, so one meter serves all programs. */
export const used = { steps: 0, bytes: 0, depth: 0 };

/** Throws a JqError directly: `try` catches only a Raised, so no program can swallow this. */
export function exhaust(what: string): never {
  const message = `the expression ${what}`;
  throw new JqError(message, message, true);
}

export function spend(steps: number): void {
  if ((used.steps += steps) > LIMITS.steps) exhaust(`took more than ${LIMITS.steps} steps`);
}

/** Charges the step budget for a native scan of a string. */
export function spendOnText(text: string): void {
  spend(1 + Math.floor(text.length / CHARACTERS_PER_STEP));
}

/** V8 hashes longer strings by their length alone, which makes a table of them slow. */
export const LONGEST_HASHED = 16_000;

export function spendOnKey(key: string): void {
  if (key.length > LONGEST_HASHED) spend(key.length);
  else spendOnText(key);
}

export function allocate(bytes: number): void {
  if ((used.bytes += bytes) > LIMITS.bytes) exhaust(`allocated more than ${LIMITS.bytes / 2 ** 20} MiB`);
}

export const allocateElements = (count: number): void => allocate(count * ELEMENT_BYTES);
export const allocateMembers = (count: number): void => allocate(count * MEMBER_BYTES);
export const allocateArray = (length: number): void => allocate(CONTAINER_BYTES + length * ELEMENT_BYTES);
/**
 * A copy is charged at half its size: it is fast, and usually replaces the original, as when a loop keeps appending to
 * an array.
 */
export const allocateCopy = (length: number): void => allocateArray(length / 2);
export const allocateObject = (size: number): void => allocate(CONTAINER_BYTES + size * MEMBER_BYTES);

/** `fresh` is how much of the string is new, where the rest is shared with an older one. */
export function allocateString(length: number, fresh = length): void {
  if (length > LIMITS.stringLength) exhaust(`built a string of more than ${LIMITS.stringLength} characters`);
  allocate(CONTAINER_BYTES + fresh);
}

/**
 * Returns the depth to restore in `used.depth` afterwards. Code that catches an exception must restore its own depth.
 */
export function descend(levels: number): number {
  const before = used.depth;
  if ((used.depth += levels) > LIMITS.depth) exhaust('recursed too deeply');
  return before;
}
