import { Failure } from '../../../core/failure.ts';
import { parseJson } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import { toPayload } from '../../../core/payload.ts';
import { unusableBodyFailure } from './failures.ts';
import { withoutCredentials } from './headers.ts';
import { isJson, isText, textOf } from './media-type.ts';
import { type HttpRequest, mayHaveEffect } from './request.ts';
import type { HttpResponse } from './send.ts';

type Mask = (text: string) => string;

const toBase64 = (body: Buffer, mask: Mask) => Buffer.from(mask(body.toString('latin1')), 'latin1').toString('base64');

const FORMATS = {
  raw: (_: HttpRequest, { body }: HttpResponse, mask: Mask) => (body.length > 0 ? toBase64(body, mask) : null),
  content: (_: HttpRequest, response: HttpResponse, mask: Mask) => contentOf(response, mask),
  response: ({ method, url, headers }: HttpRequest, response: HttpResponse, mask: Mask) => ({
    request: { method: method.toLowerCase(), uri: url.href, headers: withoutCredentials(headers) },
    statusCode: response.status,
    headers: response.headers,
    content: contentOf(response, mask),
  }),
};

/** A successful response as the step's output. */
export function toOutput(request: HttpRequest, response: HttpResponse, format: keyof typeof FORMATS, mask: Mask): Json {
  try {
    // A body within the limit can exceed it once it is base64 or escaped, and by then the request has had its effect.
    return toPayload(FORMATS[format](request, response, mask), 'the output');
  } catch (error) {
    const reason = error instanceof Failure ? error.detail : error;
    throw unusableBodyFailure(request, reason, mayHaveEffect(request));
  }
}

function contentOf({ headers: { 'content-type': contentType }, body }: HttpResponse, mask: Mask): unknown {
  if (body.length === 0) return null;
  if (!isJson(contentType) && !isText(contentType)) return toBase64(body, mask);
  const text = textOf(body, contentType);
  if (!isJson(contentType)) return text;
  try {
    return parseJson(text);
  } catch {
    // The parser's message quotes a fragment of the body, and a fragment of a secret would not be masked.
    throw new Error('it is not the JSON that its Content-Type claims; `output: raw` gives its bytes');
  }
}
