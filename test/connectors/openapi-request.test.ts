import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import type { Json, JsonObject } from '../../src/core/json.ts';
import { callOpenApi } from '../../src/steps/connectors/openapi/index.ts';
import { failureOf, MISCONFIGURED, reply, serve, stepWith } from './support.ts';

const VERSIONS = {
  '2.0': { swagger: '2.0', basePath: '/v1' },
  '3.0': { openapi: '3.0.3', servers: [{ url: '/v1' }] },
  '3.1': { openapi: '3.1.0', servers: [{ url: '/{version}', variables: { version: { default: 'v1' } } }] },
};
type Version = keyof typeof VERSIONS;

/** Calls `POST /orders/{id}`, declared as `operation` says, and returns what the server received. */
async function sent(version: Version, operation: JsonObject, parameters: JsonObject, more: JsonObject = {}) {
  const item = {
    parameters: [{ name: 'id', in: 'path', required: true }],
    post: { operationId: 'orders/pay-now', ...operation },
  };
  const schemes = { key: { type: 'apiKey', in: 'header', name: 'X-Key' } };
  const security = version === '2.0' ? { securityDefinitions: schemes } : { components: { securitySchemes: schemes } };
  const { url, requests } = await serve(
    reply(200, { ...VERSIONS[version], ...security, paths: { '/orders/{id}': item } }),
    reply(200),
  );
  const document = { endpoint: `${url}/${randomUUID()}` };
  await callOpenApi(
    { document, operationId: 'orders/pay-now', parameters: { id: 1, ...parameters }, ...more },
    stepWith(),
  );
  return requests[1]!;
}

const declare = (place: string, ...names: string[]) => names.map((name) => ({ name, in: place }));
const accepts = (type: string, media = {}) => ({ requestBody: { required: true, content: { [type]: media } } });
const FORM = 'application/x-www-form-urlencoded';

describe.each(['2.0', '3.0', '3.1'] as const)('OpenAPI %s', (version) => {
  test('parameters reach their places, as text', async () => {
    const parameters = [...declare('query', 'q', 'zero', 'no', 'empty', 'gone'), ...declare('header', 'X-N')];
    const given = { id: 'a/b?c', q: 'x&y=%20 é', zero: 0, no: false, empty: '', gone: null, 'X-N': 0 };
    expect(await sent(version, { parameters }, given, { authentication: { bearer: { token: 't' } } })).toMatchObject({
      method: 'POST',
      url: '/v1/orders/a%2Fb%3Fc?q=x%26y%3D%2520%20%C3%A9&zero=0&no=false&empty=',
      headers: { 'x-n': '0', authorization: 'Bearer t', 'idempotency-key': 'key-1' },
    });
  });

  test('two parameters of one name are told apart by their place', async () => {
    expect((await sent(version, { parameters: declare('query', 'id') }, { 'query.id': 2 })).url).toBe(
      '/v1/orders/1?id=2',
    );
  });

  test('an API key is a parameter, and a required Idempotency-Key need not be given', async () => {
    const operation = {
      security: [{ key: [] }],
      parameters: [{ name: 'Idempotency-Key', in: 'header', required: true }],
    };
    const { headers } = await sent(version, operation, { 'X-Key': 'k' });
    expect(headers).toMatchObject({ 'x-key': 'k', 'idempotency-key': 'key-1' });
  });

  test.each<[JsonObject, string]>([
    [{ id: null }, 'needs the path parameter "id"'],
    [{ id: '..' }, 'cannot be empty'],
    [{ id: '' }, 'cannot be empty'],
    [{ id: { a: 1 } }, 'cannot be a map'],
    [{ q: [] }, 'is empty'],
    [{ qq: 1 }, 'no parameter "qq": it takes id, q'],
    [{ body: {} }, 'no parameter "body"'],
  ])('%j is refused', async (given, complaint) => {
    const failure = await failureOf(sent(version, { parameters: declare('query', 'q') }, given));
    expect(failure).toMatchObject({ ...MISCONFIGURED, detail: expect.stringContaining(complaint) });
  });

  test('an unknown operation is refused, with the nearest', async () => {
    const failure = await failureOf(sent(version, {}, {}, { operationId: 'orders/pay' }));
    expect(failure).toMatchObject({ ...MISCONFIGURED, detail: expect.stringContaining('"orders/pay-now"') });
  });
});

describe('bodies of 2.0', () => {
  test('a body parameter goes by its name', async () => {
    const request = await sent('2.0', { parameters: declare('body', 'order') }, { order: { cents: 5 } });
    expect(request).toMatchObject({ body: '{"cents":5}', headers: { 'content-type': 'application/json' } });
  });

  test('form parameters make a form', async () => {
    const parameters = declare('formData', 'a', 'b');
    const request = await sent('2.0', { parameters }, { a: 'x&y', b: 0 });
    expect(request).toMatchObject({ body: 'a=x%26y&b=0', headers: { 'content-type': FORM } });
  });

  test('form parameters make a multipart body where the operation takes only that, or one is a file', async () => {
    const parameters = declare('formData', 'a', 'b');
    const only = await sent('2.0', { parameters, consumes: ['multipart/form-data'] }, { a: [1, 2] });
    expect(only.body).toContain('name="a"\r\n\r\n1,2\r\n');
    const file = await sent('2.0', { parameters, consumes: [FORM, 'multipart/form-data'] }, { b: { base64: 'aGk=' } });
    expect(file.headers['content-type']).toMatch(/^multipart\/form-data; boundary=/);
    expect(file.body).toContain('name="b"; filename="b"');
  });
});

describe.each(['3.0', '3.1'] as const)('bodies and cookies of %s', (version) => {
  test('a body with a file is multipart, where the operation takes that', async () => {
    const requestBody = { content: { 'application/json': {}, 'multipart/form-data': {} } };
    expect((await sent(version, { requestBody }, { scan: { base64: 'aGk=' } })).body).toContain('filename="scan"');
  });

  test.each<[JsonObject, string]>([
    [{ body: { cents: 5 } }, '{"cents":5}'],
    [{ requestBody: { body: 'hi' } }, '{"body":"hi"}'],
    [{ cents: 5, note: null }, '{"cents":5,"note":null}'],
    [{ body: 0 }, '0'],
  ])('%j is sent as %s', async (given, body) => {
    expect((await sent(version, accepts('application/json'), given)).body).toBe(body);
  });

  test.each<[JsonObject, string]>([
    [{}, 'needs a request body'],
    [{ body: 'hi', title: 'x' }, 'no parameter "title"'],
  ])('%j is refused', async (given, complaint) => {
    const failure = await failureOf(sent(version, accepts('application/json'), given));
    expect(failure).toMatchObject({ ...MISCONFIGURED, detail: expect.stringContaining(complaint) });
  });

  test('a form keeps its text, and follows its encoding', async () => {
    const operation = accepts(FORM, { encoding: { deep: { style: 'deepObject' } } });
    const { body } = await sent(version, operation, { amount: '1.10', tag: ['a', 'b'], deep: ['c'] });
    expect(decodeURIComponent(body)).toBe('amount=1.10&tag=a&tag=b&deep[0]=c');
  });

  test('every cookie is sent, and a declared Authorization too', async () => {
    const parameters = [...declare('cookie', 'a', 'b'), ...declare('header', 'Authorization')];
    const { headers } = await sent(version, { parameters }, { a: 'x; c=1', b: 2, Authorization: 'Key k' });
    expect(headers).toMatchObject({ cookie: 'a=x%3B%20c%3D1; b=2', authorization: 'Key k' });
  });
});

test.each(['2.0', '3.0', '3.1'] as const)('OpenAPI %s sends a BigInt with its digits', async (version) => {
  const id = 2n ** 53n + 1n;
  const parameters = [...declare('query', 'ids'), ...declare('header', 'X-N')];
  expect(await sent(version, { parameters }, { id, ids: [id], 'X-N': id })).toMatchObject({
    url: `/v1/orders/${id}?ids=${id}`,
    headers: { 'x-n': `${id}` },
  });
});

describe('parameter styles', () => {
  const [LIST, MAP] = [['a b', 'c,d'], { R: 1, 'G&': 'x=y' }];
  const JSON_CONTENT = { content: { 'application/json': {} } };

  test.each<[Version, string, JsonObject, Json, string]>([
    ['3.0', 'path', {}, LIST, 'a%20b,c%2Cd'],
    ['3.0', 'path', { style: 'label' }, 5, '.5'],
    ['3.0', 'path', { style: 'label', explode: true }, LIST, '.a%20b.c%2Cd'],
    ['3.0', 'path', { style: 'matrix' }, LIST, ';id=a%20b,c%2Cd'],
    ['3.0', 'path', { style: 'matrix', explode: true }, LIST, ';id=a%20b;id=c%2Cd'],
    ['3.0', 'query', {}, LIST, '1?id=a%20b&id=c%2Cd'],
    ['3.0', 'query', {}, MAP, '1?R=1&G%26=x%3Dy'],
    ['3.0', 'query', { explode: false }, MAP, '1?id=R,1,G%26,x%3Dy'],
    ['3.0', 'query', { style: 'spaceDelimited' }, [1, 2], '1?id=1%202'],
    ['3.0', 'query', { style: 'pipeDelimited' }, [1, 2], '1?id=1|2'],
    ['3.0', 'query', { style: 'deepObject' }, MAP, '1?id%5BR%5D=1&id%5BG%26%5D=x%3Dy'],
    ['3.0', 'query', { style: 'simple' }, 5, '1?id=5'],
    ['3.0', 'query', { allowReserved: true }, 'a&b', '1?id=a%26b'],
    ['3.0', 'query', JSON_CONTENT, ['1.10'], '1?id=%5B%221.10%22%5D'],
    ['3.0', 'header', {}, [1, 2], '1,2'],
    ['3.0', 'header', { explode: true }, { R: 1, G: 2 }, 'R=1,G=2'],
    ['3.0', 'cookie', {}, ['a/b+', 2], 'id=a/b+%2C2'],
    ['2.0', 'path', { collectionFormat: 'pipes' }, [1, 2], '1|2'],
    ['2.0', 'query', {}, LIST, '1?id=a%20b,c%2Cd'],
    ['2.0', 'query', { collectionFormat: 'tsv' }, [1, 2], '1?id=1%092'],
    ['2.0', 'query', { collectionFormat: 'multi' }, [1, 2], '1?id=1&id=2'],
    ['2.0', 'header', { collectionFormat: 'ssv' }, [1, 2], '1 2'],
  ])('%s, in the %s, with %j, writes %j as %s', async (version, place, style, value, written) => {
    const parameters = [{ name: 'id', in: place, ...style }];
    const { url, headers } = await sent(
      version,
      { parameters },
      place === 'path' ? { id: value } : { [`${place}.id`]: value },
    );
    expect(headers.id ?? headers.cookie ?? url.slice('/v1/orders/'.length)).toBe(written);
  });
});
