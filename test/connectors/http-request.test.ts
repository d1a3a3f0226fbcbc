import { expect, test, vi } from 'vitest';
import type { JsonObject } from '../../src/core/json.ts';
import { callHttp } from '../../src/steps/connectors/http/index.ts';
import { failureOf, MISCONFIGURED, serve, stepWith } from './support.ts';

async function sent(input: JsonObject, step = stepWith()) {
  const { url, requests } = await serve();
  await callHttp({ method: 'post', endpoint: `${url}/things`, ...input }, step);
  expect(requests).toHaveLength(1);
  return requests[0]!;
}

test.each([
  [undefined, { cents: 5 }, '{"cents":5}'],
  [undefined, '{"a":1}', '"{\\"a\\":1}"'],
  [undefined, false, 'false'],
  ['application/merge-patch+json', { a: null }, '{"a":null}'],
  ['application/x-www-form-urlencoded', { a: { b: 'x&y' }, c: ['1.10'] }, 'a%5Bb%5D=x%26y&c%5B0%5D=1.10'],
  ['text/plain; charset=utf-8', 'grüße', 'grüße'],
])('a body of type %s is encoded: %j', async (type, body, encoded) => {
  const request = await sent({ body, headers: { 'Content-Type': type ?? null } });
  expect(request.body).toBe(encoded);
  expect(request.headers['content-type']).toBe(type ?? 'application/json');
});

test('a query adds to that of the endpoint, and its text stays text', async () => {
  const { url, requests } = await serve();
  const query = { q: 'a&b=c#d é', n: 0, no: false, empty: '', gone: null, tag: ['x', 'y'], rows: [{ id: 1 }] };
  await callHttp({ method: 'get', endpoint: `${url}/?v=1#part`, query }, stepWith());
  expect(requests[0]!.url).toBe('/?v=1&q=a%26b%3Dc%23d%20%C3%A9&n=0&no=false&empty=&tag=x&tag=y&rows%5B0%5D%5Bid%5D=1');
});

test('headers take numbers and lists, and framing is left to the transport', async () => {
  const request = await sent({ body: 1, headers: { 'X-N': 7, 'X-List': ['a', 'b'], 'Content-Length': 99 } });
  expect(request.headers).toMatchObject({ 'x-n': '7', 'x-list': 'a, b', 'content-length': '1' });
});

test.each([
  ['post', 'key-1'],
  ['PATCH', 'key-1'],
  ['put', undefined],
  ['get', undefined],
])('%s sends the Idempotency-Key %s', async (method, key) => {
  expect((await sent({ method })).headers['idempotency-key']).toBe(key);
});

test("the author's Idempotency-Key wins, in any case", async () => {
  expect((await sent({ headers: { 'IDEMPOTENCY-key': 'mine' } })).headers['idempotency-key']).toBe('mine');
});

test('credentials are sent, and their encoded forms are offered for masking', async () => {
  const { url, requests } = await serve();
  const step = stepWith({ concealIfSecret: vi.fn() });
  const get = (endpoint: JsonObject | string) => callHttp({ method: 'get', endpoint, query: { k: 'a+b' } }, step);
  await get({ uri: url, authentication: { basic: { username: 'ann', password: 1234 } } });
  await get({ uri: url, authentication: { bearer: { token: 'abc' } } });
  await get(url.replace('//', '//bob:p%40ss@'));
  expect(requests.map(({ headers }) => headers.authorization)).toEqual([
    `Basic ${btoa('ann:1234')}`,
    'Bearer abc',
    `Basic ${btoa('bob:p@ss')}`,
  ]);
  expect(step.concealIfSecret).toHaveBeenCalledWith(btoa('ann:1234'), '1234');
  expect(step.concealIfSecret).toHaveBeenCalledWith('a%2Bb', 'a+b');
});

test.each<[JsonObject, string]>([
  [{ method: 7 }, 'with.method'],
  [{ method: 'GET /' }, 'with.method'],
  [{ method: 'connect' }, 'with.method'],
  [{ endpoint: null }, 'with.endpoint'],
  [{ endpoint: '/relative?key=PLANTED' }, 'absolute'],
  [{ endpoint: 'file:///nothing' }, 'absolute'],
  [{ header: {} }, 'header'],
  [{ headers: [] }, 'with.headers'],
  [{ headers: { 'a b': 1 } }, 'header name'],
  [{ headers: { a: 'PLANTED\r\nb: 1' } }, 'line break'],
  [{ headers: { a: '日本' } }, 'Latin-1'],
  [{ headers: { a: {} } }, 'must be text'],
  [{ headers: { a: 1, A: 2 } }, 'twice'],
  [{ query: 'a=1' }, 'with.query'],
  [{ output: 'json' }, 'with.output'],
  [{ redirect: 'yes' }, 'with.redirect'],
  [{ body: {}, headers: { 'content-type': 'text/plain' } }, 'a map cannot be sent'],
  [{ authentication: { bearer: { token: null } } }, 'bearer.token'],
  [{ authentication: { bearer: { token: 'PLANTED\n' } } }, 'line break'],
  [{ authentication: { certificate: {} } }, 'supported schemes'],
  [{ authentication: {} }, 'one of'],
  [{ authentication: { basic: { username: 'a:b', password: 'PLANTED' } } }, 'colon'],
])('%j is refused before anything is sent', async ({ authentication = null, ...input }, complaint) => {
  const { url, requests } = await serve();
  const endpoint = { uri: url, authentication };
  const failure = await failureOf(callHttp({ method: 'post', endpoint, ...input }, stepWith()));
  expect(failure).toMatchObject({ ...MISCONFIGURED, detail: expect.stringContaining(complaint) });
  expect(JSON.stringify(failure)).not.toContain('PLANTED');
  expect(requests).toEqual([]);
});
