import { stringifyJson } from '../../../core/json-text.ts';
import { isObject, type Json } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { encodeForm } from './form.ts';
import { misconfigured, parseInput } from './input.ts';
import { isForm, isJson, isMultipart, mediaTypeOf, MULTIPART } from './media-type.ts';
import { bytesSchema, encodeMultipart } from './multipart.ts';

/** Encodes a request's body as its Content-Type says, and gives the Content-Type to send with it. */
export async function encodeBody(
  given: Json,
  contentType: string,
  step: ConnectorContext,
): Promise<{ body: string | Buffer; contentType: string }> {
  if (isJson(contentType)) return { contentType, body: stringifyJson(given) };
  if (typeof given !== 'object') return { contentType, body: String(given) };
  if (isObject(given)) {
    if (isForm(contentType)) return { contentType, body: encodeForm(given, 'indices', step) };
    if (isMultipart(contentType)) {
      const { boundary, body } = await encodeMultipart(given);
      return { contentType: `${MULTIPART}; boundary=${boundary}`, body };
    }
    if ('base64' in given) return { contentType, body: parseInput(bytesSchema, given, 'body').base64 };
  }
  const shape = Array.isArray(given) ? 'a list' : 'a map';
  throw misconfigured(
    `${shape} cannot be sent as ${mediaTypeOf(contentType)}: give the body as text or as { base64 }, or send JSON`,
  );
}
