import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, test, vi } from 'vitest';
import type { JsonObject } from '../../src/core/json.ts';
import { PAYLOAD_LIMIT } from '../../src/core/payload.ts';
import { callHttp } from '../../src/steps/connectors/http/index.ts';
import { COMMUNICATION, failureOf, type Handler, MISCONFIGURED, reply, serve, stepWith } from './support.ts';

async function call(handler: Handler, input: JsonObject = {}, step = stepWith()) {
  return callHttp({ method: 'post', endpoint: (await serve(handler)).url, ...input }, step);
}
const typed = (type: string) => ({ 'content-type': type });
const gzipped = { 'content-encoding': 'gzip' };

afterEach(() => void vi.useRealTimers());

describe('output', () => {
  test.each([
    ['JSON', reply(200, { a: 1 }), { a: 1 }],
    ['JSON after a byte order mark', reply(200, '\ufeff[1]', typed('application/hal+json')), [1]],
    ['compressed JSON', reply(200, gzipSync('[2]'), gzipped), [2]],
    ['text in its charset', reply(200, Buffer.from('é', 'latin1'), typed('text/plain; charset=iso-8859-1')), 'é'],
    ['bytes', reply(200, Buffer.from([255, 0]), typed('image/png')), '/wA='],
    ['nothing', reply(204, ''), null],
  ])('content: %s', async (_, handler, output) => {
    expect(await call(handler)).toEqual(output);
  });

  test('raw is base64', async () => {
    expect(await call(reply(200, '<html>'), { output: 'raw' })).toBe(btoa('<html>'));
  });

  test('response has the request, without its credentials', async () => {
    const { url } = await serve(reply(201, { id: 1 }, { etag: 'v1' }));
    const endpoint = url.replace('//', '//ann:PLANTED@');
    const headers = { Cookie: 'PLANTED', 'X-Api-Key': 'PLANTED', 'X-Trace': 't' };
    const output = await callHttp({ method: 'post', endpoint, headers, output: 'response' }, stepWith());
    expect(output).toMatchObject({
      request: { method: 'post', uri: `${url}/`, headers: { 'x-trace': 't', 'idempotency-key': 'key-1' } },
      statusCode: 201,
      headers: { etag: 'v1' },
      content: { id: 1 },
    });
    expect(JSON.stringify(output)).not.toMatch(/PLANTED|authorization/);
  });

  test.each([
    ['is not the JSON it claims', reply(200, '<html>'), 'not the JSON'],
    ['is too large', reply(200, Buffer.alloc(PAYLOAD_LIMIT + 1)), 'over the limit'],
    ['expands too far', reply(200, gzipSync(Buffer.alloc(PAYLOAD_LIMIT + 1)), gzipped), 'over the limit'],
    ['is too large as base64', reply(200, Buffer.alloc(PAYLOAD_LIMIT - 1), typed('image/png')), 'over the limit'],
    ['is nested too deep', reply(200, '['.repeat(300) + ']'.repeat(300)), 'nested'],
    ['is not the gzip it claims', reply(200, 'plain', gzipped), 'header check'],
  ])('a body that %s fails for good, and leaves an effect unknown', async (_, handler, complaint) => {
    const expected = { type: COMMUNICATION, retryable: false, detail: expect.stringContaining(complaint) };
    expect(await failureOf(call(handler))).toMatchObject({ ...expected, outcomeUnknown: true });
    expect(await failureOf(call(handler, { method: 'get' }))).toMatchObject({ ...expected, outcomeUnknown: false });
  });
});

describe('statuses', () => {
  test.each([
    [301, false, false],
    [302, false, true],
    [303, false, true],
    [400, false, false],
    [408, undefined, false],
    [409, false, false],
    [425, undefined, false],
    [429, undefined, false],
    [500, undefined, true],
    [503, undefined, true],
  ])('%i to a POST: retryable %s, outcome unknown %s', async (status, retryable, outcomeUnknown) => {
    expect(await failureOf(call(reply(status)))).toMatchObject({
      type: COMMUNICATION,
      status,
      retryable,
      outcomeUnknown,
    });
  });

  test('a GET has no outcome to be unsure of', async () => {
    expect((await failureOf(call(reply(500), { method: 'get' }))).outcomeUnknown).toBe(false);
  });

  test('`statuses` overrides the defaults', async () => {
    const step = stepWith({ settings: { statuses: { ok: [404], retry: [409, 202], permanent: [501] } } });
    expect(await call(reply(404, { gone: true }), {}, step)).toEqual({ gone: true });
    expect((await failureOf(call(reply(409), {}, step))).retryable).toBeUndefined();
    expect(await failureOf(call(reply(202), {}, step))).toMatchObject({ retryable: undefined, outcomeUnknown: true });
    expect((await failureOf(call(reply(501), {}, step))).retryable).toBe(false);
  });

  test.each<JsonObject>([{ ok: ['404'] }, { fine: [] }, { ok: [409], retry: [409] }])(
    '%j is refused',
    async (statuses) => {
      expect(await failureOf(call(reply(200), {}, stepWith({ settings: { statuses } })))).toMatchObject(MISCONFIGURED);
    },
  );

  test('a 409 after an unknown outcome is retryable, unless the author says not', async () => {
    const step = stepWith({ afterUnknownOutcome: true });
    expect((await failureOf(call(reply(409), {}, step))).retryable).toBeUndefined();
    const strict = { ...step, settings: { statuses: { permanent: [409] } } };
    expect((await failureOf(call(reply(409), {}, strict))).retryable).toBe(false);
  });
});

describe('errors', () => {
  test('carry the body, and the headers without credentials', async () => {
    const headers = { 'set-cookie': 'PLANTED', 'x-auth-token': 'PLANTED', 'x-request-id': 'r1' };
    const failure = await failureOf(call(reply(401, { code: 'expired' }, headers)));
    expect(failure).toMatchObject({
      title: 'Unauthorized',
      detail: '{"code":"expired"}',
      data: { body: { code: 'expired' }, headers: { 'x-request-id': 'r1' } },
    });
    expect(JSON.stringify(failure)).not.toContain('PLANTED');
  });

  test('have a problem as their cause, without its marks', async () => {
    const problem = { type: 'urn:shop:funds', title: 'No funds', detail: 7, retryAfter: 'never', benign: true };
    const failure = await failureOf(call(reply(402, problem, typed('application/problem+json'))));
    expect(failure.toJSON().cause).toEqual({ type: 'urn:shop:funds', title: 'No funds', status: 402 });
  });

  test('cut a long body, and keep their status whatever its size', async () => {
    const long = await failureOf(call(reply(500, 'x'.repeat(5000))));
    expect(long.detail).toBe(`${'x'.repeat(4096)}… (cut at 4096 characters)`);
    const huge = await failureOf(call(reply(503, Buffer.alloc(PAYLOAD_LIMIT + 1))));
    expect(huge).toMatchObject({ status: 503, retryable: undefined, data: { body: null } });
  });

  test.each([
    ['30', '30s'],
    ['Wed, 01 Jan 2031 00:00:02 GMT', '1500ms'],
    ['Tue, 31 Dec 2030 23:59:00 GMT', undefined],
    ['0', undefined],
    ['-5', undefined],
    ['soon', undefined],
    ['1924992000', undefined],
  ])('Retry-After: %s gives %s', async (header, retryAfter) => {
    vi.useFakeTimers({ toFake: ['Date'], now: new Date('2031-01-01T00:00:00.500Z') });
    expect((await failureOf(call(reply(429, {}, { 'retry-after': header })))).retryAfter).toBe(retryAfter);
  });
});
