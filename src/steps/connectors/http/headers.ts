import { type Json, type JsonObject, setMember } from '../../../core/json.ts';
import { misconfigured } from './input.ts';

/** Names are in lower case. */
export type HeaderMap = Record<string, string>;

const VALID_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const VALID_VALUE = /^[\t\x20-\x7e\xa0-\xff]*$/;

/** These describe the connection and the framing, which only the transport can get right. */
const TRANSPORT_HEADERS = /^(?:connection|content-length|expect|keep-alive|transfer-encoding|upgrade)$/;

/** Credentials have no standard names beyond the first two, so this goes by the words that providers use. */
const CREDENTIAL_NAME =
  /authorization|cookie|authentication|secret|password|credential|session|signature|token$|(?:^|-)(?:auth|jwt)(?:-|$)|(?<!idempotency-)key$/;

/** Checks a workflow's headers. One whose value is null is left out. */
export function toHeaderMap(given: JsonObject): HeaderMap {
  const headers: HeaderMap = {};
  for (const [spelling, value] of Object.entries(given)) {
    const name = spelling.toLowerCase();
    if (!VALID_NAME.test(spelling)) throw misconfigured(`${JSON.stringify(spelling)} is not a valid header name`);
    if (value === null || TRANSPORT_HEADERS.test(name)) continue;
    if (Object.hasOwn(headers, name)) throw misconfigured(`the header ${name} is given twice, in different cases`);
    const items = Array.isArray(value) ? value : [value];
    setMember(headers, name, items.map((item) => toHeaderText(name, item)).join(', '));
  }
  return headers;
}

function toHeaderText(name: string, value: Json): string {
  if (typeof value === 'object') throw misconfigured(`the header ${name} must be text, a number, or a list of these`);
  if (VALID_VALUE.test(String(value))) return String(value);
  throw misconfigured(
    `the header ${name} holds a line break, a control character or a character beyond Latin-1: encode it, with @uri say`,
  );
}

export const keepHeaders = (headers: HeaderMap, keep: (name: string) => boolean): HeaderMap =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => keep(name)));

export const withoutCredentials = (headers: HeaderMap): HeaderMap =>
  keepHeaders(headers, (name) => !CREDENTIAL_NAME.test(name));
