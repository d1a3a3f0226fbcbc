import type { IncomingMessage } from 'node:http';
import type { MiddlewareHandler } from 'hono';
import { messageOf } from '../core/failure.ts';
import { parseJson, stringifyJson } from '../core/json-text.ts';
import { PAYLOAD_LIMIT } from '../core/payload.ts';
import type { ApiEnvironment } from './context.ts';
import { bindingsOf } from './node.ts';
import { RequestError } from './problems.ts';

/** The largest payload, plus room for the request's other members. */
const BODY_LIMIT = PAYLOAD_LIMIT + 100_000;

const tooLarge = () =>
  new RequestError(
    'too-large',
    `the body is over the limit of ${BODY_LIMIT} bytes: pass a reference to the data instead`,
  );

const hasRoundedNumber = (value: unknown): boolean =>
  typeof value === 'number'
    ? Math.abs(value) > Number.MAX_SAFE_INTEGER
    : typeof value === 'object' && value !== null && Object.values(value).some(hasRoundedNumber);

/** The body, where middleware such as `express.json()` has read it before the handler. */
function bodyReadEarlier({ body, headers }: IncomingMessage & { body?: unknown }): Uint8Array {
  if (Number(headers['content-length'] ?? (headers['transfer-encoding'] ? NaN : 0)) === 0) return new Uint8Array();
  if (body instanceof Uint8Array) return body;
  const isJson = isJsonType(headers['content-type']);
  if (typeof body === 'string' && !isJson) return Buffer.from(body);
  if (typeof body === 'object' && isJson && !hasRoundedNumber(body)) return Buffer.from(stringifyJson(body));
  throw new RequestError(
    'invalid',
    "the application's body parser has changed the body, as by rounding a large number: mount the handler before it",
  );
}

function chunksOf(request: Request): AsyncIterable<Uint8Array> | Uint8Array[] {
  const incoming = bindingsOf(request)?.incoming;
  if (!incoming) return request.body ?? [];
  return incoming.readableEnded ? [bodyReadEarlier(incoming)] : incoming.iterator({ destroyOnReturn: false });
}

/** Not Hono's `bodyLimit`, which leaves the rest of a body stuck in a stream, so that the sender may never see the 413. */
async function readLimited(request: Request): Promise<Buffer> {
  if (Number(request.headers.get('content-length')) > BODY_LIMIT) throw tooLarge();
  const source = chunksOf(request);
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of source) {
      if ((size += chunk.length) > BODY_LIMIT) break;
      chunks.push(chunk);
    }
  } catch {
    throw new RequestError('invalid', 'the request was cut off');
  }
  if (size > BODY_LIMIT) throw tooLarge();
  return Buffer.concat(chunks);
}

export const isJsonType = (type = ''): boolean => /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i.test(type);

export function parseBody(bytes: Buffer): unknown {
  try {
    return parseJson(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    throw new RequestError('invalid', `cannot read the body as JSON: ${messageOf(error)}`);
  }
}

/**
 * Parses the body for the route's schema. Hono's own parsing would silently round large numbers and replace invalid
 * bytes.
 */
export const readBody: MiddlewareHandler<ApiEnvironment> = async (context, next) => {
  const { req } = context;
  if (req.method !== 'POST') return next();
  const bytes = await readLimited(req.raw);
  context.set('bytes', bytes);
  // An empty body counts as `{}`, whatever its content type.
  if (bytes.length === 0) req.raw.headers.set('content-type', 'application/json');
  else if (!req.header('content-type')) req.raw.headers.set('content-type', 'application/octet-stream');
  let body: unknown;
  if (bytes.length === 0) body = {};
  else if (isJsonType(req.header('content-type'))) body = parseBody(bytes);
  req.json = <Body>() => Promise.resolve(body as Body);
  return next();
};
