import { isUtf8 } from 'node:buffer';
import { parseJson, stringifyJson } from '../../../core/json-text.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import { traceHeaders } from '../../tracing.ts';
import { encodeBody } from '../http/body.ts';
import { isJson } from '../http/media-type.ts';
import { pointedAt } from '../shared/references.ts';
import { tooLarge } from './failures.ts';
import type { Inbound, Outbound } from './protocols/index.ts';
import type { ChannelRoute } from './route.ts';

/** What an expression such as `$message.payload#/id` stands for. */
export function valueAt(location: string | undefined, message: { payload?: Json; headers?: Json }): Json | undefined {
  const [, part, pointer = ''] = /^\$message\.(payload|header)(?:#(.*))?$/.exec(location ?? '') ?? [];
  return part && pointedAt(part === 'header' ? message.headers : message.payload, pointer);
}

export const bodyOf = async (
  { payload }: Outbound,
  { contentType }: ChannelRoute,
  step: ConnectorContext,
): Promise<Buffer> => Buffer.from(payload === undefined ? '' : (await encodeBody(payload, contentType, step)).body);

/** A message's headers as text, with the trace's. A null is left out. */
export function headersOf({ headers }: Outbound): Record<string, string> {
  const given = Object.entries(headers).filter(([, value]) => value !== null);
  const asText = (value: Json) => (typeof value === 'string' ? value : stringifyJson(value));
  return { ...traceHeaders(), ...Object.fromEntries(given.map(([name, value]) => [name, asText(value)])) };
}

/** Anyone may publish anything, so what is not the JSON that was expected is given as it came, for a filter to drop. */
function payloadOf(body: Buffer, contentType: string, step: ConnectorContext): Json {
  if (body.length === 0) return null;
  if (!isUtf8(body)) return Buffer.from(step.mask(body.toString('latin1')), 'latin1').toString('base64');
  const text = new TextDecoder().decode(body);
  try {
    return isJson(contentType) ? parseJson(text) : text;
  } catch {
    return text;
  }
}

/** The standard's inbound message. */
export function toMessage(inbound: Inbound, route: ChannelRoute, step: ConnectorContext): JsonObject {
  if (inbound.body.length > PAYLOAD_LIMIT) throw tooLarge();
  const message = {
    payload: payloadOf(inbound.body, inbound.contentType || route.contentType, step),
    headers: inbound.headers ?? {},
  };
  const correlationId = valueAt(route.correlation, message) ?? inbound.correlationId;
  return correlationId === undefined ? message : { ...message, correlationId };
}
