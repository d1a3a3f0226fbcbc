import { openTestEngine } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../../support/folder.ts';
import { permanent, throttled, unavailable } from '../../support/steps.ts';

const HOUR = 3_600_000;
const HOURLY = { retry: { delay: '1h' } };
const TWICE = { retry: { delay: '1h', limit: { attempt: { count: 1 } } } };
const BUSINESS = { idempotency: { key: 'order-1' } };
const BLOCKED = { status: 'blocked', incidents: [{ kind: 'unknown-outcome' }] };

/**
 * The bank makes a row for a key at its first request, and deletes the row 24.5 hours later. Until hour 23.5 it throws
 * `refusal` after making the row. It loses its first `losses` replies to a charge.
 */
async function openBank(workflows, { refusal = throttled, upAt = 23.5, losses = 1 } = {}) {
  const rows = new Map();
  const charges = [];
  function charge(_, { idempotencyKey: key }) {
    const now = engine.now.getTime();
    if (!(now < rows.get(key)?.since + 24.5 * HOUR)) rows.set(key, { since: now });
    if (now < upAt * HOUR) throw refusal();
    const row = rows.get(key);
    if (!row.isCharged) charges.push(key);
    row.isCharged = true;
    if (losses-- > 0) throw unavailable();
    return key;
  }
  const find = ({ idempotencyKey: key }) =>
    charges.includes(key) ? { happened: true, output: key } : { happened: false };
  const steps = { charge, find, reserve() {}, release() {} };
  const engine = await openTestEngine({ workflows: [workflows].flat(), steps, now: new Date(0) });
  onTestFinished(() => engine.close());
  return { engine, charges };
}

const checkout = ({ reserves, ...options }) => ({
  order: workflow(async ({ steps }) => {
    if (reserves) await steps.reserve({}, { undo: 'release' });
    return steps.charge({}, options);
  }),
});

const retried = (task) =>
  scratchFolder().write(
    'order.yaml',
    `document: { dsl: '1.0.3', namespace: test, name: order, version: '1.0.0' }
do: [ pay: { try: [ charge: ${task} ], catch: { retry: { delay: 1h } } } ]`,
  );

test.each([
  ['a step', () => checkout(HOURLY)],
  ['a `catch.retry`', () => retried('{ call: charge }')],
  ['a `catch.retry` with a business key', () => retried(`{ call: charge, idempotency: { key: '"order-1"' } }`)],
  [
    'a `catch.retry` around a child',
    () => [
      retried(`{ run: { workflow: { namespace: test, name: pay, version: '1.0.0' } } }`),
      { pay: checkout({ retry: { limit: { attempt: { count: 0 } } } }).order },
    ],
  ],
])('%s that is turned away for a day, and then loses a reply, charges once', async (_, workflows) => {
  const { engine, charges } = await openBank(workflows());
  const run = await engine.start('order');
  await engine.advance('12h');
  await engine.crash();
  await engine.advance('2d');
  expect(charges).toHaveLength(1);
  expect((await engine.list({ needsAttention: true })).runs).not.toEqual([]);
  expect((await run.show()).status).not.toBe('completed');
});

test('a step that is turned away for longer than its window goes on, if no reply is lost', async () => {
  const { engine, charges } = await openBank(checkout(HOURLY), { upAt: 60, losses: 0 });
  expect([await (await engine.start('order')).result()]).toEqual(charges);
});

test('a reconciler is asked in place of an operator', async () => {
  const { engine, charges } = await openBank(checkout({ ...HOURLY, reconcile: 'find' }));
  expect([await (await engine.start('order')).result()]).toEqual(charges);
});

test('a retry past the window has a window of its own', async () => {
  const { engine } = await openBank(checkout(HOURLY), { upAt: 30, losses: 3 });
  const run = await engine.start('order');
  await engine.advance('2d');
  expect(await run.show()).toMatchObject(BLOCKED);
  await run.retry({ pastWindow: true });
  await engine.advance('3h');
  expect(await run.show()).toMatchObject({ status: 'completed', needsAttention: false });
});

const redrive = (_, run) => run.redrive().then(() => run);
const FROM_THE_START = [
  ['a redrive from an earlier step', { reserves: true }, redrive],
  ['the next run with its business key', BUSINESS, (engine) => engine.start('order')],
];
const AGAIN = [['a redrive', {}, redrive], ...FROM_THE_START];

async function failAndWait(engine, wait) {
  const run = await engine.start('order');
  await engine.advance(wait);
  expect(await run.show()).toMatchObject({ status: 'faulted' });
  return run;
}

test.each(AGAIN)('%s counts the window from the run that was turned away', async (_, options, again) => {
  const { engine, charges } = await openBank(checkout({ ...options, ...TWICE }));
  const run = await again(engine, await failAndWait(engine, '24h'));
  await engine.advance('1d');
  expect(charges).toHaveLength(1);
  expect(await run.show()).toMatchObject(BLOCKED);
});

test.each(FROM_THE_START)(
  '%s counts the window from a doubt that was resolved as failed',
  async (_, options, again) => {
    const { engine, charges } = await openBank(checkout({ ...options, ...TWICE }), { refusal: unavailable });
    const first = await failAndWait(engine, '24h');
    await first.resolve({ as: 'failed' });
    const run = await again(engine, first);
    await engine.advance('1d');
    expect(charges).toHaveLength(1);
    expect(await run.show()).toMatchObject(BLOCKED);
  },
);

test.each(FROM_THE_START.flatMap((again) => [throttled, unavailable].map((refusal) => [...again, refusal])))(
  '%s counts the window from a retrying step that was resolved as failed (%#)',
  async (_, options, again, refusal) => {
    const { engine, charges } = await openBank(checkout({ ...options, ...HOURLY }), { refusal });
    const first = await engine.start('order');
    await engine.advance('150m');
    await first.resolve({ as: 'failed' });
    await engine.advance('1290m');
    const run = await again(engine, first);
    await engine.advance('1d');
    expect(charges).toHaveLength(1);
    expect(await run.show()).toMatchObject(BLOCKED);
  },
);

test('a retry of an undo past the window has a window of its own', async () => {
  const order = workflow(async ({ steps }) => {
    await steps.reserve({}, { undo: { step: 'charge', ...TWICE } });
    throw permanent();
  });
  const { engine } = await openBank({ order }, { upAt: 72.5, losses: 2 });
  const run = await failAndWait(engine, '3d');
  await run.retry();
  await engine.advance('2h');
  await run.retry({ pastWindow: true });
  await engine.advance('2h');
  expect(await run.show()).toMatchObject({ needsAttention: false });
});

test.each(AGAIN)('%s is sent days after it was turned away', async (_, options, again) => {
  const { engine, charges } = await openBank(checkout({ ...options, ...TWICE }), { losses: 0 });
  const run = await again(engine, await failAndWait(engine, '3d'));
  expect([await run.result()]).toEqual(charges);
});

test.each(AGAIN)('%s has a whole window after a permanent refusal', async (_, options, again) => {
  const { engine, charges } = await openBank(checkout({ ...options, ...TWICE }), { refusal: permanent });
  const run = await again(engine, await failAndWait(engine, '3d'));
  expect([await run.result()]).toEqual(charges);
});

test('a duplicate run does not repeat a charge that was made late in the window', async () => {
  const { engine, charges } = await openBank(checkout({ ...BUSINESS, ...TWICE }), { losses: 0 });
  await failAndWait(engine, '24h');
  await (await engine.start('order')).result();
  await engine.advance('1h');
  const duplicate = await engine.start('order');
  expect(charges).toHaveLength(1);
  expect(await duplicate.show()).toMatchObject(BLOCKED);
});

test('after a forced cancel, the window still counts from the attempt that was turned away', async () => {
  const { engine } = await openBank(checkout(HOURLY), { upAt: 10 });
  const run = await engine.start('order');
  await engine.advance('630m');
  await run.suspend();
  await run.cancel({ force: true });
  const [{ keyExpiresAt }] = (await run.show()).incidents;
  expect(Date.parse(keyExpiresAt)).toBeLessThan(24 * HOUR);
});
