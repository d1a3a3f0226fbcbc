import { openTestEngine, response, slow } from 'unwind/testing';
import { expect, test, vi } from 'vitest';
import { permanent } from '../../support/steps.ts';
import { kit, START, tasksOf, timesOf } from './support.ts';

const post = (more = '', method = 'post') =>
  `do: [pay: { call: http, with: { method: ${method}, endpoint: 'http://127.0.0.1:9/pay' }, ${more} }]`;

test('each attempt is recorded with what it was given and what came of it', async () => {
  const engine = await kit(
    `do:
      - pay: { call: charge, with: { cents: 5 }, undo: [back: { call: refund, with: '\${ . }' }] }
      - ship: { call: ship }`,
    { steps: { refund: (input) => void delete input.id }, replies: { charge: { id: 1 }, ship: permanent() } },
  );
  await engine.start('test', {}, { id: 'order-1' });
  const common = { attempt: 1, runId: 'order-1', at: START, idempotencyKey: expect.any(String) };
  expect(engine.calls).toEqual([
    { ...common, step: 'charge', task: 'pay', undo: false, input: { cents: 5 }, output: { id: 1 } },
    { ...common, step: 'ship', task: 'ship', undo: false, input: {}, error: permanent().toJSON() },
    { ...common, step: 'refund', task: 'back', undo: true, input: { id: 1 }, output: null },
  ]);
  expect(engine.callsOf('charge')).toEqual(engine.callsOf('pay'));
});

test("a task's replies come before its step's, a list's last item repeats, and the real step is not called", async () => {
  const ask = vi.fn();
  const engine = await kit('do: [a: { call: ask }, b: { call: ask }, c: { call: ask }, d: { call: ask }]', {
    steps: { ask },
    replies: { b: 'own', ask: [1, [2]] },
  });
  await engine.start('test');
  expect(engine.calls.map(({ output }) => output)).toEqual([1, 'own', [2], [2]]);
  expect(ask).not.toHaveBeenCalled();
});

test('a function may choose one of the special replies', async () => {
  const engine = await kit(post(), { replies: { pay: ({ method }) => slow('2s', response(201, { method })) } });
  expect(await (await engine.start('test')).result()).toEqual({ method: 'post' });
  expect(timesOf([{ at: engine.now.toISOString() }])).toEqual([2]);
});

test('a call with no reply fails the test, and is neither sent nor caught', async () => {
  const engine = await kit(
    `do: [safe: { try: [pay: { call: http, with: { method: get, endpoint: 'http://127.0.0.1:9' } }], catch: {} }]`,
  );
  await expect(engine.start('test')).rejects.toThrow('pay was called, and `replies` has no "pay" or "http"');
  expect(tasksOf(engine)).toEqual([]);
});

test('a response is classified as a real one: Retry-After, then a conflict after an unknown outcome', async () => {
  const pay = [response(429, null, { 'Retry-After': '30' }), response(503), response(409), response(200, 'ok')];
  const engine = await kit(post('retry: { delay: 1s }'), { replies: { pay } });
  expect(await (await engine.start('test')).result()).toBe('ok');
  expect(timesOf(engine.calls)).toEqual([0, 30, 31, 32]);
});

test.each([
  ['post', 402, '', { status: 'faulted', needsAttention: false, error: { data: { body: { code: 'no' } } } }],
  ['post', 500, '', { status: 'faulted', needsAttention: true }],
  ['get', 500, '', { status: 'faulted', needsAttention: false }],
  ['post', 404, 'statuses: { ok: [404] }', { status: 'completed', output: { code: 'no' } }],
])('a %s that is answered %i %s', async (method, status, more, view) => {
  const engine = await kit(post(more, method), { replies: { http: response(status, { code: 'no' }) } });
  expect(await (await engine.start('test')).show()).toMatchObject(view);
});

test('secrets come from the test, and reach only the step', async () => {
  const engine = await kit("use: { secrets: [key] }\ndo: [pay: { call: charge, with: { key: '${ $secrets.key }' } }]", {
    secrets: { key: 'sesame' },
    replies: { charge: (input) => input },
  });
  expect(await (await engine.start('test')).result()).toEqual({ key: '[secret]' });
  expect(engine.calls[0].input).toEqual({ key: 'sesame' });
});

test.each([
  [{ replies: { chrage: null } }, '`replies` has "chrage", which is no task or step. Did you mean "charge"?'],
  [{ replies: { charge: [] } }, 'write [[]]'],
  [{ reply: {} }, 'openTestEngine has no option "reply"'],
  [{ now: 'soon' }, '`now` is a date'],
  [{ workflows: 'test.yaml' }, '`workflows` is a list'],
])('refuses %j', (options, message) => expect(kit('do: [pay: { call: charge }]', options)).rejects.toThrow(message));

test('refuses to open with nothing to run, and a response with no status', async () => {
  await expect(openTestEngine()).rejects.toThrow('`workflows` is a list');
  expect(() => response({ id: 1 })).toThrow('takes a status');
});
