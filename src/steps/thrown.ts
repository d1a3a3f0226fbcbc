import { toMilliseconds } from '../core/duration.ts';
import { causesOf, Failure, messageOf, toProblem } from '../core/failure.ts';
import type { Json } from '../core/json.ts';
import { PAYLOAD_LIMIT, toPayload } from '../core/payload.ts';
import { defaultStatus, type Problem, standardProblem } from '../core/problem.ts';
import type { Secrets } from './secrets.ts';

const LONGEST_TEXT = 10_000;
/** Bytes of JSON, for an error's data and its causes' together. The rest of a payload is left for their text. */
const MOST_DATA = PAYLOAD_LIMIT / 2;

export interface Thrown {
  error: Problem;
  /** The attempt may have had its effect. */
  unknown: boolean;
  stack?: string;
  /** It is retried, although a Failure among its causes says that it should not be. */
  hidesPermanent?: boolean;
}

function isDuration(value: unknown): boolean {
  try {
    toMilliseconds(value);
    return true;
  } catch {
    return false;
  }
}

/** Steps are not type checked, and a member that cannot be stored would hold up the commit that all runs share. */
function recordable(problem: Problem, secrets: Secrets): Problem {
  let room = MOST_DATA;

  function dataOf(given: unknown): Json {
    try {
      const data = secrets.mask(toPayload(given, "the error's data"));
      const size = Buffer.byteLength(JSON.stringify(data));
      if (size > room) return { dropped: `the error's data is over the limit of ${MOST_DATA} bytes` };
      room -= size;
      return data;
    } catch (error) {
      return { dropped: textOf(messageOf(error)) };
    }
  }

  function textOf(given: unknown): string {
    if (typeof given === 'string') return secrets.maskText(given).slice(0, LONGEST_TEXT);
    return textOf(given instanceof Error ? messageOf(given) : JSON.stringify(dataOf(given)));
  }

  function copy({ type, status, title, detail, instance, retryable, retryAfter, benign, data, cause }: Problem) {
    const link: Problem = { type: textOf(type), status: Number.isInteger(status) ? status : defaultStatus(type) };
    for (const [name, text] of Object.entries({ title, detail, instance }))
      if (text !== undefined && text !== null) Object.assign(link, { [name]: textOf(text) });
    if (retryable === false) link.retryable = false;
    if (isDuration(retryAfter)) link.retryAfter = retryAfter;
    if (benign === true) link.benign = true;
    if (data !== undefined) link.data = dataOf(data);
    if (cause) link.cause = copy(cause);
    return link;
  }

  return copy(problem);
}

/** Whatever a step threw, masked and cut to fit. What does not fit is dropped, and the type and marks still count. */
export function readThrown(thrown: unknown, secrets: Secrets): Thrown {
  try {
    const error = recordable(toProblem(thrown), secrets);
    if (thrown instanceof Failure) return { error, unknown: thrown.outcomeUnknown !== false };
    const { stack } = (thrown ?? {}) as { stack?: unknown };
    const wrapsPermanent = causesOf(thrown).some((cause) => cause instanceof Failure && cause.retryable === false);
    return {
      error,
      unknown: true,
      stack: typeof stack === 'string' ? secrets.maskText(stack).slice(0, LONGEST_TEXT) : undefined,
      hidesPermanent: (wrapsPermanent && error.retryable !== false) || undefined,
    };
  } catch {
    // Its getters throw, say.
    return { error: standardProblem('runtime', 'the step threw something that cannot be read'), unknown: true };
  }
}
