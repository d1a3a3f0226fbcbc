import { createHash } from 'node:crypto';
import { parse } from 'content-type';
import { FormData, Response } from 'undici';
import { z } from 'zod';
import { stringifyJson } from '../../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import { parseInput } from './input.ts';

const base64 = z
  .string()
  .transform((text) => text.replace(/\s+/g, ''))
  .refine((text) => /^[\w+/-]*={0,2}$/.test(text) && text.replace(/=+$/, '').length % 4 !== 1, 'expected base64')
  .transform((text) => Buffer.from(text, 'base64'));

export const bytesSchema = z.strictObject({ base64 });

const fileSchema = z
  .strictObject({
    filename: z.string().optional(),
    contentType: z
      .string()
      .regex(/^[ -~]+$/, 'expected a media type')
      .optional(),
    base64: base64.optional(),
    text: z.string().optional(),
  })
  .refine((file) => (file.base64 === undefined) !== (file.text === undefined), 'a file needs one of base64 and text');

/**
 * Whether a member of a multipart body describes a file. Any other map is JSON data, even if it has a `filename` or a
 * `text`.
 */
export const isFile = (value: Json): boolean =>
  isObject(value) && ('base64' in value || ('text' in value && ('filename' in value || 'contentType' in value)));

function partOf(name: string, value: Json): string | File {
  if (typeof value !== 'object') return String(value);
  // A file with no name is how FormData gives a field a Content-Type.
  if (!isFile(value)) return new File([stringifyJson(value)], '', { type: 'application/json' });
  const { filename = name, contentType, base64: bytes, text } = parseInput(fileSchema, value, `body.${name}`);
  const type = contentType ?? (bytes ? 'application/octet-stream' : 'text/plain; charset=utf-8');
  return new File([bytes ?? text!], filename, { type });
}

/**
 * undici picks a random boundary, and a provider that compares a retry with the first request would refuse the
 * idempotency key. So the boundary is replaced with a hash of the parts, which no part can contain.
 */
export async function encodeMultipart(fields: JsonObject): Promise<{ boundary: string; body: Buffer }> {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields))
    for (const item of Array.isArray(value) ? value : [value]) if (item !== null) form.append(name, partOf(name, item));
  const encoded = new Response(form);
  const random = parse(encoded.headers.get('content-type')!).parameters.boundary!;
  // Latin-1 maps each byte to one character, so binary parts are unchanged.
  const pieces = Buffer.from(await encoded.arrayBuffer())
    .toString('latin1')
    .split(random);
  const boundary = createHash('sha256').update(pieces.join('')).digest('hex').slice(0, 40);
  return { boundary, body: Buffer.from(pieces.join(boundary), 'latin1') };
}
