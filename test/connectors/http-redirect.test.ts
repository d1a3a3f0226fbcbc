import { expect, test } from 'vitest';
import { callHttp } from '../../src/steps/connectors/http/index.ts';
import { redirected } from '../../src/steps/connectors/http/redirect.ts';
import { failureOf, reply, serve, stepWith } from './support.ts';

const to = (status: number, location: string) => reply(status, '', { location });
const post = (endpoint: string, more = {}) =>
  callHttp({ method: 'post', endpoint, body: { cents: 5 }, redirect: true, ...more }, stepWith());

test('a redirect is not followed unless asked for', async () => {
  const { url, requests } = await serve(to(307, '/next'));
  expect(await failureOf(post(url, { redirect: false }))).toMatchObject({ status: 307, retryable: false });
  expect(requests).toHaveLength(1);
});

test.each([
  [301, 'POST', '{"cents":5}'],
  [302, 'GET', ''],
  [303, 'GET', ''],
  [307, 'POST', '{"cents":5}'],
  [308, 'POST', '{"cents":5}'],
])('after %i a POST goes on as a %s', async (status, method, body) => {
  const { url, requests } = await serve(to(status, '/next'), reply(200, [1]));
  expect(await post(url, { headers: { authorization: 'mine' } })).toEqual([1]);
  expect(requests[1]).toMatchObject({ method, body, url: '/next', headers: { authorization: 'mine' } });
});

test("another origin gets none of the author's headers", async () => {
  const other = await serve();
  const { url } = await serve(to(307, other.url));
  await post(url, { headers: { Authorization: 'PLANTED', Cookie: 'PLANTED', 'X-Shop': 'PLANTED' } });
  expect(other.requests[0]!.headers['idempotency-key']).toBe('key-1');
  expect(JSON.stringify(other.requests)).not.toContain('PLANTED');
});

test('a loop ends', async () => {
  const { url, requests } = await serve(to(307, '/'));
  expect(await failureOf(post(url))).toMatchObject({ status: 307, retryable: false, outcomeUnknown: false });
  expect(requests).toHaveLength(11);
});

test('a failure to fetch the result of a POST leaves its outcome unknown', async () => {
  const { url } = await serve(to(303, '/receipt'), reply(404));
  expect(await failureOf(post(url))).toMatchObject({ status: 404, outcomeUnknown: true });
});

test('a 3xx that leads nowhere is a success', async () => {
  expect(await post((await serve(reply(304, ''))).url)).toBeNull();
});

test.each(['file:///nothing', 'http://127.0.0.1/', 'https://['])(
  'an https request is not sent on to %s',
  (location) => {
    const request = { method: 'GET', url: new URL('https://127.0.0.1/'), headers: {} };
    expect(redirected(request, { status: 302, headers: { location }, body: Buffer.alloc(0) })).toBeUndefined();
  },
);
