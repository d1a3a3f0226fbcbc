import { messageOf, toProblem } from '../core/failure.ts';
import type { JsonObject } from '../core/json.ts';
import { type Problem, standardProblem } from '../core/problem.ts';
import { LONGEST_TEXT } from '../core/recordable.ts';

// Only the members named here are read. Libraries also hang the whole request on their errors, credentials included.

/** The most errors read from AggregateErrors, at any depth. The limit also stops a list that contains itself. */
const MOST_REASONS = 16;
const LONGEST_NAME = 200;
const LONGEST_REASON = 1000;

interface LibraryError {
  name?: unknown;
  code?: unknown;
  errors?: unknown;
  cause?: unknown;
  detail?: unknown;
  status?: unknown;
  statusCode?: unknown;
  response?: { status?: unknown; statusCode?: unknown };
  $metadata?: { httpStatusCode?: unknown };
}

/**
 * Reads the HTTP status from where axios, Stripe, got and AWS's SDK keep it. A child process's `status` is an exit
 * code, below 300.
 */
export function httpStatusOf(error: unknown): number | undefined {
  const { status, statusCode, response, $metadata } = Object(error) as LibraryError;
  return [status, statusCode, response?.status, response?.statusCode, $metadata?.httpStatusCode].find(
    (value): value is number => Number.isInteger(value) && (value as number) >= 300 && (value as number) <= 599,
  );
}

const MOST_CAUSES = 16;

/** The codes and names by which Node, fetch, axios and AWS's SDK report a request that got no whole reply. */
const LOST_REPLY = new Set<unknown>([
  'ECONNRESET',
  'ECONNABORTED',
  'EPIPE',
  'ETIMEDOUT',
  'ESOCKETTIMEDOUT',
  'UND_ERR_SOCKET',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
  'ERR_BAD_RESPONSE',
  'ERR_CANCELED',
  'AbortError',
  'TimeoutError',
]);

/** Whether the connection was lost or timed out before the service said what it did. Stripe has the cause in `detail`. */
export function isLostReply(thrown: unknown): boolean {
  for (let link = thrown, depth = 0; link && depth < MOST_CAUSES; depth++) {
    if (httpStatusOf(link) !== undefined) return false;
    const { code, name, cause, detail } = Object(link) as LibraryError;
    if (LOST_REPLY.has(code) || LOST_REPLY.has(name)) return true;
    link = cause ?? detail;
  }
  return false;
}

/**
 * For `toProblem`: converts a thrown value that is not a Failure. Text is masked before it is truncated, or part of a
 * secret could remain.
 */
export function libraryErrors(mask: (text: string) => string = String): (error: unknown) => Problem {
  let room = MOST_REASONS;
  const cut = (text: string, length: number) => mask(text).slice(0, length);

  function reasonsOf(error: LibraryError): Problem[] {
    if (!(error instanceof AggregateError || error.name === 'AggregateError') || !Array.isArray(error.errors))
      return [];
    const kept = error.errors.slice(0, room) as unknown[];
    room -= kept.length;
    return kept.map((reason) => toProblem(reason, (link) => describe(link, LONGEST_REASON)));
  }

  function describe(thrown: unknown, longest: number): Problem {
    const error = Object(thrown) as LibraryError;
    const { name, code } = error;
    const status = httpStatusOf(error);
    const data: JsonObject = {};
    if (typeof code === 'string') data.code = cut(code, LONGEST_NAME);
    else if (Number.isSafeInteger(code)) data.code = code as number;
    // AWS's SDK uses the error's name as its code.
    if ((status ?? data.code) !== undefined && typeof name === 'string' && name !== 'Error')
      data.name = cut(name, LONGEST_NAME);
    const reasons = reasonsOf(error);
    if (reasons.length > 0) data.errors = reasons;
    const isBlank = reasons.length > 0 && (thrown as Error).message === '';
    const detail = isBlank ? reasons.map((reason) => reason.detail ?? reason.type).join('; ') : messageOf(thrown);
    const more = { ...(status && { status }), ...(Object.keys(data).length > 0 && { data }) };
    return standardProblem('runtime', cut(detail, longest), more);
  }

  return (error) => describe(error, LONGEST_TEXT);
}
