import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { aesGcmCodec } from '../../src/index.ts';
import { createHandler } from '../../src/server/index.ts';
import { file, setUp } from '../support/engine.ts';
import { APPLICATIONS, listening, PATH } from './applications.ts';
import { clientOf, expectProblem, PATIENCE } from './support.ts';

const workflows = file('do: [ { rest: { wait: P1D } } ]');
const FULL = () => ({ access: 'full' });

async function mounted(options = {}, engineOptions = {}) {
  const world = await setUp({ workflows, ...engineOptions });
  const handler = createHandler(world.engine, { path: '/ops', authorize: FULL, ...options });
  const ask = (path, init) => handler(new Request(`https://shop.test${path}`, init));
  const post = (path, body, headers) =>
    ask(path, { method: 'POST', headers: { 'content-type': 'application/json', ...headers }, body });
  return { ...world, ask, post };
}

test.for(Object.keys(APPLICATIONS))('in %s, the login decides who reads and who repairs', async (name) => {
  const { engine } = await setUp({ workflows });
  const url = (await listening(APPLICATIONS[name](engine))) + PATH;
  const [ann, bob, stranger] = ['ann', 'bob', 'eve'].map((user) => clientOf(url, { cookie: `user=${user}` }));

  for (const path of ['', '/api/runs', '/metrics', '/healthz', '/openapi.json'])
    expect([302, 403], path).toContain((await stranger.get(path)).status);
  expect(await ann.start('a', { input: { total: 5 } })).toMatchObject({
    status: 201,
    headers: { location: `${PATH}/api/runs/a` },
  });
  expect(await bob.read('/api/runs/a')).toMatchObject({ input: { total: 5 } });
  expect(await bob.read('/metrics')).toMatch(/^unwind_store_usable 1$/m);
  expect((await bob.read('/openapi.json')).servers).toEqual([{ url: PATH }]);
  expectProblem(await bob.post('/api/runs/a/cancel'), 403, /read-only/);
  expectProblem(await ann.post('/api/runs/a/cancel', {}, { origin: 'http://other.test' }), 403, /another origin/);

  expect((await ann.post('/api/runs/a/suspend')).status).toBe(202);
  expect((await ann.post('/api/repairs', { action: 'resume', runs: ['a'], note: 'checked' })).status).toBe(200);
  expect((await ann.post('/api/runs/a/cancel', { note: 'a duplicate' })).status).toBe(202);
  await ann.until('/api/runs/a', { status: 'cancelled' });
  expect((await ann.read('/api/runs/a')).timeline.map(({ message }) => message)).toEqual(
    expect.arrayContaining([
      'suspended: by ann@shop.test',
      'resumed: checked (by ann@shop.test)',
      'asked to cancel: a duplicate (by ann@shop.test)',
    ]),
  );
});

test("a number that Express's parser has rounded starts no run", async () => {
  const { engine } = await setUp({ workflows });
  const ann = clientOf((await listening(APPLICATIONS.Express(engine))) + PATH, { cookie: 'user=ann' });
  const body = '{ "workflow": "test", "input": { "account": 9007199254740993 } }';
  expectProblem(await ann.post('/api/runs', body, { 'content-type': 'application/json' }), 400, /body parser/);
  expect(await engine.count()).toBe(0);
});

test('it cannot be made without a login, a plain path and an engine', async () => {
  const { engine } = await setUp();
  expect(() => createHandler(engine)).toThrow('options as an object');
  expect(() => createHandler(engine, { path: '/ops' })).toThrow('needs `authorize`');
  expect(() => createHandler(engine, { path: '/ops', authorise: FULL })).toThrow('authorize');
  for (const path of [undefined, '', 'ops', '/ops/*', '/:tenant/ops', '/ops/..'])
    expect(() => createHandler(engine, { path, authorize: FULL })).toThrow('`path` is where');
  expect(() => createHandler(engine, { path: '/', authorize: FULL, maxRunning: 0 })).toThrow('`maxRunning`');
  expect(() => createHandler(Promise.resolve(engine), { path: '/', authorize: FULL })).toThrow('await openEngine()');
});

test('nothing but a grant lets a request in', async () => {
  let verdict;
  const { ask, lines } = await mounted({ authorize: () => verdict() });
  for (const given of [undefined, null, false]) {
    verdict = () => given;
    expect((await ask('/ops/api/runs')).status).toBe(403);
  }
  for (const given of [true, 'full', { id: 7, status: 'active' }, { access: 'admin' }, { access: 'full', name: {} }]) {
    verdict = () => given;
    expect((await ask('/ops/api/runs')).status).toBe(500);
    expect(lines.pop().message).toContain('authorize must return');
  }
  verdict = () => Promise.reject(new Error('the sessions are down'));
  expect(await (await ask('/ops')).text()).not.toContain('sessions');
  expect(lines.pop().message).toContain('the sessions are down');
  verdict = FULL;
  expect(await (await ask('/opsx/api/runs')).json()).toMatchObject({
    status: 404,
    detail: expect.stringContaining('`path` is /ops'),
  });
});

test('a page on another origin can link to the console, and do nothing else', async () => {
  const { ask, post, engine } = await mounted();
  const start = async (headers) => (await post('/ops/api/runs', '{ "workflow": "test" }', headers)).status;
  for (const headers of [
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site', origin: 'https://blog.shop.test' },
    { origin: 'https://other.test', 'x-forwarded-host': 'other.test' },
    { origin: 'https://shop.test:8443' },
    { origin: 'null' },
  ]) {
    expect(await start(headers)).toBe(403);
    expect((await ask('/ops/api/runs', { headers })).status).toBe(403);
    expect((await ask('/ops/', { headers })).status).toBe(200);
  }
  expect(await engine.count()).toBe(0);
  // The last is behind a proxy that rewrites Host.
  for (const headers of [
    {},
    { origin: 'https://shop.test' },
    { 'sec-fetch-site': 'same-origin', origin: 'https://a.test' },
  ])
    expect(await start(headers)).toBe(201);
});

test('read access sees no encrypted data', async () => {
  const codec = aesGcmCodec(`k1:${randomBytes(32).toString('base64')}`);
  const { ask, start } = await mounted({ authorize: ({ headers }) => ({ access: headers.get('access') }) }, { codec });
  await start({ card: '4242-4242' }, { id: 'a' });
  const show = async (access) => (await ask('/ops/api/runs/a', { headers: { access } })).text();
  expect(await show('full')).toContain('4242-4242');
  expect(await show('read')).toContain('"workflow":"test"');
  expect(await show('read')).not.toContain('4242-4242');
});

test('the limits hold for web streams, and a closed engine takes no request', async () => {
  const { ask, post, start, engine } = await mounted({ maxRequests: 1 });
  await start({}, { id: 'a' });
  const following = await ask('/ops/api/runs/a/live');
  expect((await ask('/ops/api/runs/a/result?wait=0s')).status).toBe(429);
  await following.body.cancel();
  await expect.poll(async () => (await ask('/ops/api/runs/a/result?wait=0s')).status, PATIENCE).toBe(200);
  expect((await post('/ops/api/runs', ' '.repeat(2_200_000))).status).toBe(413);
  await engine.close();
  expect((await ask('/ops/api/runs')).status).toBe(503);
});
