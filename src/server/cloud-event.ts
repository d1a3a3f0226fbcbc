import { isUtf8 } from 'node:buffer';
import { z } from '@hono/zod-openapi';
import type { Signal } from '../engine/run-handle.ts';
import { isJsonType, parseBody } from './body.ts';
import type { ApiContext } from './context.ts';
import { invalid, RequestError } from './problems.ts';

// The HTTP binding of CloudEvents 1.0. The official SDK is not used to receive events: it invents an id for an event
// that has none, which would defeat deduplication, and it rounds large numbers.

const required = z.string().min(1);

export const cloudEvent = z
  .looseObject({
    specversion: z.literal('1.0'),
    id: required,
    source: required,
    type: required,
    time: z.iso.datetime({ offset: true }).nullish(),
    data: z.unknown().optional(),
  })
  .openapi('CloudEvent');

/** Decodes only valid escapes, since a sender that does not percent-encode may have a plain `%` in a value. */
function decodeHeader(value: string): string {
  const unquoted = /^".*"$/.test(value) ? value.slice(1, -1).replace(/\\(.)/g, '$1') : value;
  return unquoted.replace(/(?:%[\da-f]{2})+/gi, (encoded) => {
    const bytes = Buffer.from(encoded.replaceAll('%', ''), 'hex');
    if (isUtf8(bytes)) return bytes.toString();
    throw new RequestError('invalid', `${encoded} in a ce- header is not UTF-8`);
  });
}

function dataIn(bytes: Buffer, type: string | undefined): object {
  if (bytes.length === 0) return {};
  if (isJsonType(type)) return { data: parseBody(bytes) };
  const isText = /^text\/|[/+]xml\s*(?:;|$)/i.test(type ?? '') && isUtf8(bytes);
  return isText ? { data: bytes.toString() } : { data_base64: bytes.toString('base64') };
}

function attributesOf({ req, var: { bytes } }: ApiContext): unknown {
  const { 'content-type': type, ...headers } = req.header();
  if (/^application\/cloudevents\+json\s*(?:;|$)/i.test(type ?? '')) return parseBody(bytes);
  const attributes = Object.entries(headers).filter(([name]) => name.startsWith('ce-'));
  if (attributes.length === 0 || /^application\/cloudevents/i.test(type ?? ''))
    throw new RequestError(
      'unsupported-media-type',
      'send one CloudEvent: as application/cloudevents+json, or with its attributes in ce- headers',
    );
  return {
    ...Object.fromEntries(attributes.map(([name, value]) => [name.slice('ce-'.length), decodeHeader(value)])),
    ...(bytes.length > 0 && { datacontenttype: type }),
    ...dataIn(bytes, type),
  };
}

/** The event in a request, in structured or in binary mode. */
export function readCloudEvent(context: ApiContext): Signal {
  const { data: event, error } = cloudEvent.safeParse(attributesOf(context));
  if (error) throw invalid('event', error);
  return event;
}
