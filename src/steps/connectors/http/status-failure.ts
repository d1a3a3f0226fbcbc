import { STATUS_CODES } from 'node:http';
import { Failure, standardFailure } from '../../../core/failure.ts';
import { parseJson } from '../../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import { toPayload } from '../../../core/payload.ts';
import { withoutCredentials } from './headers.ts';
import { isJson, mediaTypeOf, textOf } from './media-type.ts';
import { type HttpRequest, showRequest } from './request.ts';
import { parseRetryAfter } from './retry-after.ts';
import type { RawResponse } from './transport/connection.ts';

/** In characters. An error is recorded for every failed attempt, so it has to stay small. */
export const DETAIL_LIMIT = 4096;
const PARSED_BODY_LIMIT = 65_536;

const shorten = (text: string) =>
  text.length > DETAIL_LIMIT ? `${text.slice(0, DETAIL_LIMIT)}… (cut at ${DETAIL_LIMIT} characters)` : text;

type Cut = (text: string) => string;

/** The error for a response whose status is not a success. A body that cannot be read never hides the status. */
export function statusFailure(
  request: HttpRequest,
  { status, headers, body: bytes }: RawResponse,
  marks: { retryable: boolean; outcomeUnknown: boolean },
  mask: (text: string) => string,
): Failure {
  const cut: Cut = (whole) => shorten(mask(whole));
  const contentType = headers['content-type'];
  const text = Buffer.isBuffer(bytes) ? readable(bytes, contentType) : '';
  const body = text === '' ? null : parseBody(text, contentType, cut);
  const unread = Buffer.isBuffer(bytes) ? '' : `, with a body that could not be read: ${bytes.message}`;
  const isProblem = mediaTypeOf(contentType) === 'application/problem+json';
  return standardFailure('communication', cut(text) || `${showRequest(request)} was answered ${status}${unread}`, {
    status,
    title: STATUS_CODES[status] ?? `HTTP ${status}`,
    retryAfter: parseRetryAfter(headers),
    data: { body, headers: withoutCredentials(headers) },
    cause: isProblem && isObject(body) ? toCause(body, status, marks.outcomeUnknown, cut) : undefined,
    ...marks,
  });
}

function readable(bytes: Buffer, contentType: string | undefined): string {
  try {
    return textOf(bytes, contentType);
  } catch {
    // Its charset is unknown.
    return bytes.toString();
  }
}

function parseBody(text: string, contentType: string | undefined, cut: Cut): Json {
  if (!isJson(contentType) || text.length > PARSED_BODY_LIMIT) return cut(text);
  try {
    return toPayload(parseJson(text), 'the body');
  } catch {
    // Gateways often answer with a page of their own under the service's Content-Type.
    return cut(text);
  }
}

/** Takes RFC 7807's members only, so that a server cannot set the marks that steer retries. */
function toCause(problem: JsonObject, status: number, outcomeUnknown: boolean, cut: Cut): Failure {
  const text = (value: Json | undefined) => (typeof value === 'string' ? cut(value) : undefined);
  return new Failure({
    type: text(problem.type) ?? 'about:blank',
    status: Number.isInteger(problem.status) ? Number(problem.status) : status,
    title: text(problem.title),
    detail: text(problem.detail),
    instance: text(problem.instance),
    outcomeUnknown,
  });
}
