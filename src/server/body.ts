import type { MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { messageOf } from '../core/failure.ts';
import { PAYLOAD_LIMIT } from '../core/payload.ts';
import { parseExactJson } from '../engine/exact-json.ts';
import { Refusal } from './problems.ts';

/** The largest payload, and room for what goes with it. */
const BODY_LIMIT = PAYLOAD_LIMIT + 100_000;

export const limitBody = bodyLimit({
  maxSize: BODY_LIMIT,
  onError() {
    throw new Refusal(
      'too-large',
      `the body is over the limit of ${BODY_LIMIT} bytes: pass a reference to the data instead`,
    );
  },
});

export const isJsonType = (type = ''): boolean => /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i.test(type);

export function parseBody(bytes: ArrayBuffer): unknown {
  try {
    return parseExactJson(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    throw new Refusal('invalid', `cannot read the body as JSON: ${messageOf(error)}`);
  }
}

/** Reads a JSON body before the route's schema does, which would round numbers and replace bad bytes without a word. */
export const exactJson: MiddlewareHandler = async ({ req }, next) => {
  if (req.method === 'POST' && isJsonType(req.header('content-type'))) {
    const bytes = await req.arrayBuffer();
    const body = bytes.byteLength === 0 ? {} : parseBody(bytes);
    req.json = <Body>() => Promise.resolve(body as Body);
  }
  return next();
};
