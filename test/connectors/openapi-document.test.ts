import { randomUUID } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { Cancelled } from '../../src/core/failure.ts';
import type { Json, JsonObject } from '../../src/core/json.ts';
import { MOST_DOCUMENTS } from '../../src/steps/connectors/shared/source.ts';
import { callOpenApi } from '../../src/steps/connectors/openapi/index.ts';
import { COMMUNICATION, failureOf, hold, MISCONFIGURED, reply, serve, stepWith } from './support.ts';

const pay = (endpoint: Json, step = stepWith(), parameters = {}) =>
  callOpenApi({ document: { endpoint }, operationId: 'pay', parameters }, step);

const documentFor = (url: string, operation = {}, openapi = '3.0.3') => ({
  openapi,
  servers: [{ url }],
  paths: { '/pay': { post: { operationId: 'pay', ...operation } } },
});

/** Ports are reused, and the cache lasts as long as the process. */
const fresh = (url: string) => `${url}/${randomUUID()}/api.json`;

async function folderOf(files: Record<string, JsonObject>): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), 'unwind-openapi-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), stringify(content));
  return pathToFileURL(join(folder, 'flow.yaml')).href;
}

describe.each(['3.0.3', '3.1.0'])('references in %s', (openapi) => {
  test('a YAML file beside the workflow may refer to others, and they to it', async () => {
    const { url, requests } = await serve(reply(200, ['paid']));
    const schema = { $ref: 'never-read.yaml' };
    const base = await folderOf({
      'api.yaml': {
        ...documentFor(url, {}, openapi),
        paths: { '/pay': { $ref: 'pay.yaml' } },
        components: { parameters: { schema: { name: 'a', in: 'query', schema } } },
      },
      'pay.yaml': {
        post: {
          operationId: 'pay',
          parameters: [{ $ref: 'api.yaml#/components/parameters/schema' }, { $ref: 'shared.yaml#/alias' }],
          requestBody: { $ref: 'shared.yaml#/payment' },
        },
      },
      'shared.yaml': {
        alias: { $ref: '#/b' },
        b: { name: 'b', in: 'query' },
        payment: { content: { 'application/json': { schema } } },
      },
    });
    expect(await pay('api.yaml', stepWith({ settings: { base } }), { a: 1, b: 2, cents: 5 })).toEqual(['paid']);
    expect(requests).toMatchObject([{ url: '/pay?a=1&b=2', body: '{"cents":5}' }]);
  });

  test('a remote document cannot refer to a local file, even by way of a local one', async () => {
    const api = await serve();
    const base = await folderOf({ 'private.yaml': { name: 'a', in: 'query' } });
    const toFile = { $ref: new URL('private.yaml', base).href };
    const remote = await serve(reply(200, documentFor(api.url, { parameters: [toFile] }, openapi)), reply(200, toFile));
    const local = await folderOf({ 'api.yaml': documentFor(api.url, { parameters: [{ $ref: remote.url }] }, openapi) });
    for (const endpoint of [fresh(remote.url), new URL('api.yaml', local).href]) {
      const failure = await failureOf(pay(endpoint));
      expect(failure).toMatchObject({ ...MISCONFIGURED, detail: expect.stringContaining('only a local document') });
    }
    expect(api.requests).toEqual([]);
  });

  test.each(['#/nowhere', '#/paths/~1pay/post/parameters/0'])('a $ref to %s is refused', async ($ref) => {
    const { url } = await serve(reply(200, documentFor('/', { parameters: [{ $ref }] }, openapi)));
    expect(await failureOf(pay(fresh(url)))).toMatchObject(MISCONFIGURED);
  });
});

test('a chain of references is followed, however many come before it', async () => {
  const parameter = { $ref: '#/components/parameters/alias' };
  const document = documentFor('/', { parameters: [parameter] });
  const paths = { '/other': { parameters: Array(3001).fill(parameter) }, ...document.paths };
  const components = { parameters: { alias: { $ref: '#/components/parameters/a' }, a: { name: 'a', in: 'query' } } };
  const { url, requests } = await serve(reply(200, { ...document, paths, components }), reply(200));
  await pay(fresh(url), stepWith(), { a: 1 });
  expect(requests[1]!.url).toBe('/pay?a=1');
});

test('a reference may stand for an operation or a list, and its pointer may pass through another', async () => {
  const document = {
    ...documentFor('/'),
    paths: { '/pay?kind=card&a={a}#now': { post: { $ref: '#/x-alias/pay' } } },
    'x-alias': { $ref: '#/x-parts' },
    'x-parts': {
      pay: { operationId: 'pay', parameters: { $ref: '#/x-parts/list' } },
      list: [{ name: 'a', in: 'query' }],
    },
  };
  const { url, requests } = await serve(reply(200, document), reply(200));
  await pay(fresh(url), stepWith(), { a: 1 });
  expect(requests[1]!.url).toBe('/pay?kind=card&a=1');
});

test("a document's credentials go to its own origin only, and not to the operation", async () => {
  const other = await serve(reply(200, { name: 'b', in: 'query' }));
  const document = documentFor('/', { parameters: [{ $ref: 'a.json' }, { $ref: other.url }] });
  const own = await serve(reply(200, document), reply(200, { name: 'a', in: 'query' }));
  await pay({ uri: fresh(own.url), authentication: { bearer: { token: 't' } } });
  const sent = [...own.requests, ...other.requests].map(({ headers }) => headers.authorization);
  expect(sent).toEqual(['Bearer t', 'Bearer t', undefined, undefined]);
});

test.each([
  ['{ "a": ', 'not valid JSON or YAML'],
  ['hello', 'is not OpenAPI'],
  ['openapi: 4.0.0', 'is not OpenAPI'],
  ['openapi: 3.1.0', 'no operation'],
  ['a: &a [*a]', 'OpenAPI document'],
])('the document %j is refused', async (text, complaint) => {
  const failure = await failureOf(pay(fresh((await serve(reply(200, text))).url)));
  expect(failure).toMatchObject({ ...MISCONFIGURED, detail: expect.stringContaining(complaint) });
});

test('a file must exist, and name its server', async () => {
  const step = stepWith({ settings: { base: await folderOf({ 'api.yaml': documentFor('/v1') }) } });
  expect(await failureOf(pay('missing.yaml', step))).toMatchObject(MISCONFIGURED);
  expect((await failureOf(pay('api.yaml', step))).detail).toContain('names no http: or https: server');
});

test("`statuses` is the operation's, not the document's", async () => {
  const { url } = await serve(reply(404), reply(200, documentFor('/')), reply(404, [0]));
  const step = stepWith({ settings: { statuses: { ok: [404] } } });
  expect(await failureOf(pay(fresh(url), step))).toMatchObject({
    ...MISCONFIGURED,
    status: 500,
    cause: { status: 404 },
  });
  expect(await pay(fresh(url), step)).toEqual([0]);
});

describe('the cache', () => {
  test('keeps a document, but not a failure', async () => {
    const api = await serve();
    const { url, requests } = await serve(reply(503), reply(200, documentFor(api.url)));
    const endpoint = fresh(url);
    const failure = await failureOf(pay(endpoint));
    expect(failure).toMatchObject({
      type: COMMUNICATION,
      cause: { status: 503 },
      retryable: undefined,
      outcomeUnknown: false,
    });
    await Promise.all([pay(endpoint), pay(endpoint)]);
    await pay(endpoint);
    expect([requests.length, api.requests.length]).toEqual([2, 3]);
  });

  test('is bounded', async () => {
    const { url, requests } = await serve(reply(200, documentFor((await serve()).url)));
    const endpoints = Array.from({ length: MOST_DOCUMENTS + 1 }, () => fresh(url));
    for (const endpoint of [...endpoints, endpoints[0]!]) await pay(endpoint);
    expect(requests).toHaveLength(MOST_DOCUMENTS + 2);
  });

  test('does not pass the cancellation of one step to another that shares its load', async () => {
    const { handler, arrived } = hold();
    const { url } = await serve(handler, reply(200, documentFor('/')), reply(200, ['paid']));
    const [endpoint, controller] = [fresh(url), new AbortController()];
    const first = failureOf(pay(endpoint, stepWith({ signal: controller.signal })));
    const second = pay(endpoint);
    await arrived;
    controller.abort(new Cancelled());
    expect((await first).outcomeUnknown).toBe(false);
    expect(await second).toEqual(['paid']);
  });
});
