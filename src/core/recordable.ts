import { toMilliseconds } from './duration.ts';
import { messageOf, type ReadError, toProblem } from './failure.ts';
import { stringifyJson } from './json-text.ts';
import type { Json } from './json.ts';
import { describeLoss, PAYLOAD_LIMIT, toPayload } from './payload.ts';
import { defaultStatus, type Problem } from './problem.ts';

export const LONGEST_TEXT = 10_000;
/**
 * The limit, in bytes of JSON, on the `data` of an error and all its causes. The rest of a payload is left for their
 * text.
 */
const MOST_DATA = PAYLOAD_LIMIT / 2;

interface Masking {
  mask(value: Json): Json;
  maskText(text: string): string;
}

const UNMASKED: Masking = { mask: (value) => value, maskText: (text) => text };

const isGiven = (value: unknown) => value !== undefined && value !== null;

function isDuration(value: unknown): boolean {
  try {
    toMilliseconds(value);
    return true;
  } catch {
    return false;
  }
}

/**
 * Copies anything thrown into a problem that is sure to be storable. Users' code is not type checked, and a member that
 * cannot be stored would block the commit that all runs share.
 */
export function recordable(thrown: unknown, masking = UNMASKED, read?: ReadError): Problem {
  let room = MOST_DATA;

  function dataOf(given: unknown): Json {
    try {
      const data = masking.mask(toPayload(given, "the error's data", describeLoss));
      const size = new TextEncoder().encode(stringifyJson(data)).length;
      if (size > room) return { dropped: `the error's data is over the limit of ${MOST_DATA} bytes` };
      room -= size;
      return data;
    } catch (error) {
      return { dropped: textOf(messageOf(error)) };
    }
  }

  function textOf(given: unknown): string {
    if (typeof given === 'string') return masking.maskText(given).slice(0, LONGEST_TEXT);
    return textOf(given instanceof Error ? messageOf(given) : stringifyJson(dataOf(given)));
  }

  function copy(problem: Problem): Problem {
    const { type, status, title, detail, instance, retryable, retryAfter, benign, data, undoErrors, cause } = problem;
    const link: Problem = { type: textOf(type), status: Number.isInteger(status) ? status : defaultStatus(type) };
    if (isGiven(title)) link.title = textOf(title);
    if (isGiven(detail)) link.detail = textOf(detail);
    if (isGiven(instance)) link.instance = textOf(instance);
    if (retryable === false) link.retryable = false;
    if (retryAfter !== undefined && isDuration(retryAfter)) link.retryAfter = dataOf(retryAfter) as typeof retryAfter;
    if (benign === true) link.benign = true;
    if (data !== undefined) link.data = dataOf(data);
    if (Array.isArray(undoErrors)) link.undoErrors = undoErrors.map((failed) => copy(toProblem(failed)));
    if (cause) link.cause = copy(cause);
    return link;
  }

  return copy(toProblem(thrown, read));
}
