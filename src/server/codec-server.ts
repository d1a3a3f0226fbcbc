import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { Payload } from '@temporalio/common';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import { z } from 'zod';
import type { Codec } from '../codec/codec.ts';
import { EngineError } from '../core/engine-error.ts';
import { payloadCodecOf } from '../hosts/temporal/codec.ts';
import { matches } from './access.ts';
import { listen } from './listen.ts';

interface Setup {
  host: string;
  port: number;
  token: string;
  origins: string[];
  codec: Codec;
}

/** Temporal's largest message, in base64. */
const LARGEST_BODY = 6_000_000;

const bytes = z.base64().transform((text) => Buffer.from(text, 'base64'));
const body = z.object({
  payloads: z.array(z.object({ metadata: z.record(z.string(), bytes).optional(), data: bytes.nullish() })).default([]),
});

const base64 = (data: Uint8Array | null | undefined) => Buffer.from(data ?? []).toString('base64');
const toJson = ({ metadata, data }: Payload) => ({
  metadata: Object.fromEntries(Object.entries(metadata ?? {}).map(([name, value]) => [name, base64(value)])),
  data: base64(data),
});

function checkOrigin(origin: string): string {
  const url = URL.parse(origin);
  if (url && /^https?:$/.test(url.protocol) && !origin.includes('*') && url.href === `${url.origin}/`)
    return url.origin;
  throw new EngineError('invalid', `${origin} is not an origin, such as https://temporal.example.com`);
}

/** Temporal's remote codec protocol. Temporal's UI has no field for a token, so the token may also be in the path. */
function appFor({ token, origins, codec }: Setup): Hono {
  const payloadCodec = payloadCodecOf(codec);

  async function convert(context: Context): Promise<Response> {
    const { inPath = '', way } = context.req.param() as { inPath?: string; way: 'encode' | 'decode' };
    const bearer = /^Bearer +(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1] ?? '';
    if (!matches(inPath, token) && !matches(bearer, token))
      return context.text('send the token as Authorization: Bearer TOKEN', 401, { 'www-authenticate': 'Bearer' });
    const { data } = body.safeParse(await context.req.json().catch(() => undefined));
    if (!data) return context.text('the body is JSON: { "payloads": [{ "metadata": {}, "data": "BASE64" }] }', 400);
    const payloads = await payloadCodec[way](data.payloads);
    return context.json({ payloads: payloads.map(toJson) }, 200, { 'cache-control': 'no-store' });
  }

  return new Hono()
    .use(cors({ origin: origins.map(checkOrigin), allowMethods: ['POST'], credentials: true }))
    .use(bodyLimit({ maxSize: LARGEST_BODY, onError: (context) => context.text('the body is too large', 413) }))
    .post('/:way{encode|decode}', convert)
    .post('/:inPath/:way{encode|decode}', convert)
    .onError((error, context) =>
      error instanceof EngineError ? context.text(error.message, 400) : context.text('failed', 500),
    );
}

export async function serveCodec(setup: Setup): Promise<{ url: string; close(): void }> {
  const listener = getRequestListener(appFor(setup).fetch);
  const server = createServer((request, response) => void listener(request, response));
  const url = await listen(server, { address: setup.host, port: setup.port, tokens: { act: setup.token } });
  return { url, close: () => server.close().closeAllConnections() };
}
