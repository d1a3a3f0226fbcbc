import { openTestEngine } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../../support/folder.ts';
import { permanent, unavailable } from '../../support/steps.ts';

const HOUR = 3_600_000;
const HOURLY = { retry: { delay: '1h' }, reconcile: 'find' };
const BUSINESS = { idempotency: { key: 'order-1' } };

/**
 * The bank makes a row for a key at its first request, and deletes the row 24.5 hours later. Until hour `upAt` it fails
 * after making the row. It loses the reply to its first charge.
 */
async function openBank(workflows, { upAt = 23.5, steps = {}, shipFails = 0 } = {}) {
  const rows = new Map();
  const charges = [];
  function charge(_, { idempotencyKey: key }) {
    const now = engine.now.getTime();
    if (!(now < rows.get(key)?.since + 24.5 * HOUR)) rows.set(key, { since: now });
    const row = rows.get(key);
    if (now < upAt * HOUR) throw unavailable();
    if (row.isCharged) return key;
    row.isCharged = true;
    if (charges.push(key) === 1) throw unavailable();
    return key;
  }
  const find = ({ idempotencyKey: key }) =>
    charges.includes(key) ? { happened: true, output: key } : { happened: false };
  function ship() {
    if (shipFails-- > 0) throw permanent();
  }
  const engine = await openTestEngine({
    workflows: [workflows].flat(),
    steps: { charge, find, ship, reserve() {}, release() {}, refund() {}, ...steps },
    now: new Date(0),
  });
  onTestFinished(() => engine.close());
  const inputsOf = (name) => engine.callsOf(name).map(({ input }) => input);
  const keys = () => [...new Set(engine.callsOf('charge').map(({ idempotencyKey }) => idempotencyKey))];
  return { engine, charges, inputsOf, keys };
}

const checkout = (options) => ({
  order: workflow(async ({ steps }) => {
    await steps.reserve({}, { undo: 'release' });
    const payment = await steps.charge({}, { ...HOURLY, ...options });
    await steps.ship({});
    return payment;
  }),
});

const fileWith = (text) =>
  scratchFolder().write(
    'order.yaml',
    `document: { dsl: '1.0.3', namespace: test, name: order, version: '1.0.0' }\n${text}`,
  );

const KINDS = [
  ['its own key', {}],
  ['a business key', BUSINESS],
];

test.each(KINDS)('a step with %s goes on after a "no" at the window, and charges once', async (_, options) => {
  const { engine, charges, keys } = await openBank(checkout(options));
  const run = await engine.start('order');
  await engine.advance('24h');
  await engine.crash({ downtime: '1m' });
  const payment = await run.result();
  expect(charges).toEqual([payment]);
  expect(keys()).toEqual([expect.any(String), payment]);
  expect(await run.show()).toMatchObject({ needsAttention: false });
});

test.each(KINDS)('with %s, an undo has the new key, and a redrive charges afresh', async (_, options) => {
  const { engine, charges, inputsOf } = await openBank(checkout({ ...options, undo: 'refund' }), { shipFails: 1 });
  const run = await engine.start('order');
  await expect(run.result()).rejects.toMatchObject({ type: 'Refused' });
  expect(inputsOf('refund').map(({ idempotencyKey }) => idempotencyKey)).toEqual(charges);
  await run.redrive();
  const payment = await run.result();
  expect(charges).toEqual([inputsOf('refund')[0].idempotencyKey, payment]);
});

test('a charge under the new key that still stands is not made again by a redrive', async () => {
  const { engine, charges } = await openBank(checkout({}), { shipFails: 1 });
  const run = await engine.start('order');
  await expect(run.result()).rejects.toMatchObject({ type: 'Refused' });
  await run.redrive();
  expect([await run.result()]).toEqual(charges);
});

test.each([
  ['its own key', {}, false],
  ['a business key', BUSINESS, false],
  ['its own key', {}, true],
  ['a business key', BUSINESS, true],
])('with %s, an `after: attempt` undo has the key that is in doubt (%j, forced: %s)', async (_, options, force) => {
  const undo = { step: 'refund', after: 'attempt', with: ({ idempotencyKey }) => idempotencyKey };
  const { engine, charges, inputsOf } = await openBank(checkout({ ...options, undo }), {
    steps: { find: () => (charges.length > 0 ? Promise.reject(permanent()) : { happened: false }) },
  });
  const run = await engine.start('order');
  await engine.advance('24h');
  if (force) await run.suspend();
  await run.cancel({ force });
  await engine.advance('1m');
  expect(charges).toHaveLength(1);
  expect(inputsOf('refund')).toEqual(charges);
});

test.each([
  ['a step', 'charge', ''],
  ['a function', 'pay', ''],
  ['a function with a business key', 'pay', `idempotency: { key: '"order-1"' }`],
])('the input and the undo of %s in a file quote the new key', async (_, callee, more) => {
  const file = fileWith(`
use: { functions: { pay: { call: charge, with: '\${ . }' } } }
do:
  - pay:
      call: ${callee}
      with: { key: '\${ $task.idempotencyKey }' }
      retry: { delay: 1h }
      reconcile: find
      undo: [ refund: { call: refund, with: '\${ [$undo.idempotencyKey, $undo.input.key] }' } ]
      ${more}
  - ship: { call: ship }`);
  const { engine, charges, inputsOf } = await openBank(file, { shipFails: 1 });
  await expect((await engine.start('order')).result()).rejects.toMatchObject({ type: 'Refused' });
  expect(charges).toEqual([inputsOf('charge').at(-1).key]);
  expect(inputsOf('refund')).toEqual([[charges[0], charges[0]]]);
});

test.each(KINDS)('the undo of a step with %s goes on under a new key too', async (_, options) => {
  const order = workflow(async ({ steps }) => {
    await steps.reserve({}, { ...options, undo: { step: 'charge', ...HOURLY } });
    await steps.ship({});
  });
  const { engine, charges } = await openBank({ order }, { shipFails: 1 });
  const run = await engine.start('order');
  await expect(run.result()).rejects.toMatchObject({ type: 'Refused' });
  expect(charges).toHaveLength(1);
  expect(await run.show()).toMatchObject({ needsAttention: false });
});

test('runs that share a business key move to one new key, once neither is in doubt', async () => {
  const order = workflow(({ steps }, settle) =>
    steps.charge({}, { ...HOURLY, ...BUSINESS, reconcile: { step: 'find', settle } }),
  );
  const { engine, charges } = await openBank({ order });
  const runs = [await engine.start('order', '1s'), await engine.start('order', '2h')];
  const payments = [await runs[0].result(), await runs[1].result()];
  expect(payments).toEqual([charges[0], charges[0]]);
  expect(charges).toHaveLength(1);
});

test('a business key that has succeeded is not replaced, though the reconciler no longer finds it', async () => {
  const { engine, charges } = await openBank(checkout(BUSINESS), {
    upAt: 0,
    steps: { find: () => ({ happened: false }) },
  });
  await (await engine.start('order')).result();
  await engine.advance('2d');
  const duplicate = await engine.start('order');
  await engine.advance('1d');
  expect(charges).toHaveLength(1);
  expect(await duplicate.show()).toMatchObject({ incidents: [{ kind: 'unknown-outcome', blocks: true }] });
});

test("nor is the key of an earlier child's step, whose output was too long to keep", async () => {
  const file = fileWith(`
do:
  - pay:
      try: [ child: { run: { workflow: { namespace: test, name: pay, version: '1.0.0' } } } ]
      catch: { retry: { delay: 2d, limit: { attempt: { count: 1 } } } }`);
  const pay = workflow(async ({ steps }) => {
    await steps.charge({}, HOURLY);
    await steps.ship({});
  });
  const steps = { charge: (_, step) => step.idempotencyKey.repeat(10), find: () => ({ happened: false }) };
  const { engine, inputsOf } = await openBank([file, { pay }], { steps, shipFails: 1 });
  await engine.start('order');
  await engine.advance('3d');
  expect([inputsOf('charge').length, inputsOf('find').length]).toEqual([1, 1]);
});

// Without `settle`, a step whose retries end in a "no" keeps its key. The key's window goes on running.
const TWICE = { retry: { delay: '2h', limit: { attempt: { count: 1 } } } };

test('a `catch.retry` counts the window from the first pass', async () => {
  const file = fileWith(`
do:
  - pay:
      try: [ charge: { call: charge, reconcile: find, retry: ${JSON.stringify(TWICE.retry)} } ]
      catch: { retry: { delay: 21h } }`);
  const { engine, charges } = await openBank(file, { upAt: 22 });
  const payment = await (await engine.start('order')).result();
  expect(charges).toEqual([payment]);
});

test.each([
  ['a redrive', {}, (_, run) => run.redrive().then(() => run)],
  ['the next run with its business key', BUSINESS, (engine) => engine.start('order')],
])('%s counts the window from the first run', async (_, options, again) => {
  const { engine, charges } = await openBank(checkout({ ...options, ...TWICE }), { upAt: 22 });
  const run = await engine.start('order');
  await expect(run.result()).rejects.toMatchObject({ type: 'Unavailable' });
  await engine.advance('21h');
  const payment = await (await again(engine, run)).result();
  expect(charges).toEqual([payment]);
});
