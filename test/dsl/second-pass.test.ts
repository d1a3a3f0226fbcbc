import { expect, test } from 'vitest';
import { file, play, setUp } from '../support/engine.ts';
import { effects, permanent, throttled, unavailable } from '../support/steps.ts';

// What `catch.retry` and a redrive do with the effects of the pass before.

const retried = (body, delay = '1s') =>
  file(`do: [{ outer: { try: [${body}], catch: { retry: { delay: ${delay}, limit: { attempt: { count: 1 } } } } } }]`);
const undone = (step, undo, more = '') => `{ ${step}: { call: ${step}, ${more} undo: [{ u: { call: ${undo} } }] } }`;
const BY_ORDER = "idempotency: { key: '${ $workflow.input.order }' },";

test("an inner catch undoes what its body did in the outer try's first pass", async () => {
  const inner = `{ inner: { try: [${undone('charge', 'refund')}, { ship: { call: ship } }], catch: { do: [{ s: { set: {} } }] } } }`;
  const replies = { charge: [], refund: [], ship: ['sent', permanent()], notify: [throttled(), 'sent'] };
  const world = await play(retried(`${inner}, { notify: { call: notify } }`), { replies });
  expect(world.order()).toEqual(['charge', 'ship', 'notify', 'charge', 'ship', 'refund', 'notify']);
});

test('the winner of the first pass is undone when it loses the second', async () => {
  const race = `{ race: { fork: { compete: true, branches: [${undone('a', 'unA')}, ${undone('b', 'unB')}] } } }`;
  const replies = { a: [1, throttled()], b: [throttled(), 2], unA: [], unB: [], pay: [throttled(), 'paid'] };
  const world = await play(retried(`${race}, { pay: { call: pay } }`), { replies });
  expect([world.status, effects(world, 'unA'), effects(world, 'unB')]).toEqual(['completed', 1, 0]);
});

test('two business keys at one position are two effects, and both are undone', async () => {
  const book = undone('book', 'unbook', "idempotency: { key: '${ .id }' },");
  const replies = { offer: [{ id: 'A' }, { id: 'B' }], book: [], unbook: [], pay: [throttled()] };
  const world = await play(retried(`{ offer: { call: offer } }, ${book}, { pay: { call: pay } }`), { replies });
  expect([effects(world, 'book'), effects(world, 'unbook')]).toEqual([2, 2]);
});

test.each([
  ['30m', 2],
  ['2h', 1],
])('after %s, a step with a window of 1h has been sent %i times', async (delay, times) => {
  const charge = undone('charge', 'refund', 'idempotency: { window: 1h },');
  const replies = { charge: [], refund: [], ship: [throttled()] };
  const world = await play(retried(`${charge}, { ship: { call: ship } }`, delay), { replies });
  expect([world.callsOf('charge').length, world.callsOf('refund').length]).toEqual([times, 1]);
});

test('a refund keyed by the order gets a new key for a second charge', async () => {
  const charge = `{ charge: { call: charge, ${BY_ORDER} undo: [{ refund: { ${BY_ORDER} call: refund } }] } }`;
  const replies = { charge: [], refund: [], ship: [permanent()] };
  const world = await play(file(`do: [${charge}, { ship: { call: ship } }]`), { input: { order: 'o1' }, replies });
  await world.run.redrive();
  await world.run.carryOn();
  expect([effects(world, 'charge'), effects(world, 'refund')]).toEqual([2, 2]);
});

test('the undo of a task around a step with a business key renews that key for the next run', async () => {
  const pay = `{ pay: { do: [{ charge: { ${BY_ORDER} call: charge } }], undo: [{ refund: { call: refund } }] } }`;
  const replies = { charge: [], refund: [], ship: [permanent(), 'sent'] };
  const world = await play(file(`do: [${pay}, { ship: { call: ship } }]`), { input: { order: 'o1' }, replies });
  await (await world.start({ order: 'o1' })).result();
  expect(effects(world, 'charge')).toBe(2);
});

test('a try that waits to run again is listed and shown, and can be retried now', async () => {
  const world = await setUp({
    workflows: retried('{ charge: { call: charge } }', '1h'),
    replies: { charge: [unavailable(), 'charged'] },
  });
  const run = await world.start();
  await world.logged(/retrying/);
  expect(await world.engine.count({ retryingFor: '0s', errorType: 'Unavailable' })).toBe(1);
  expect((await run.show()).pending).toMatchObject([
    { task: '/do/0/outer', attempt: 1, attemptLimit: 2, lastError: { type: 'Unavailable' }, wholeBody: true },
  ]);
  await expect(run.resolve({ output: 1 })).rejects.toThrow('nothing to resolve');
  await run.retry();
  expect(await run.result()).toBe('charged');
  expect(await world.engine.count({ retryingFor: '0s' })).toBe(0);
});

test("an effect that an operator's retry finds inside a task with an undo stays in view", async () => {
  const pay = '{ pay: { do: [{ charge: { call: charge } }], undo: [{ refund: { call: refund } }] } }';
  const { run } = await play(file(`do: [${pay}]`), { replies: { charge: [unavailable(), 'charged'], refund: [] } });
  await run.retry();
  await run.carryOn();
  expect((await run.show()).incidents[0].error.detail).toContain('take it back by hand');
});

test('a file may end with ---', async () => {
  expect((await play('a: { set: { b: 1 } }\r\n---\r\n')).output).toEqual({ b: 1 });
});
