import { defineStep } from 'unwind';
import { workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { Engine } from '../../../src/engine/engine.ts';
import { file, play, setUp } from '../../support/engine.ts';
import { startProvider } from '../../support/provider.ts';
import { effects, held, permanent, throttled, unavailable } from '../../support/steps.ts';
import { ONCE, playCode } from '../../workflow/support.ts';
import { deploys } from '../contract/deploys.ts';
import { failureOf, shown } from '../contract/shared.ts';
import { keys } from '../contract/keys.ts';

describe('keys', () => keys(setUp));
describe('deploys', () => deploys(setUp));

const CHILD = "c: { run: { workflow: { namespace: tests, name: child, version: '1.0.0' } } }";
const daily = (body) =>
  file(`do: [ t: { try: [ ${body} ], catch: { retry: { delay: 13h, limit: { attempt: { count: 3 } } } } } ]`);

test.each([
  ['', 'blocked', 24],
  ['idempotency: { window: forever }', 'completed', 31],
  ['readOnly: true', 'completed', 31],
])('through an outage of 30 hours, a step (%s) is %s after %i attempts', async (more, ending, attempts) => {
  const replies = { charge: [...Array(30).fill(unavailable()), 'paid'] };
  const { status, calls } = await play(file(`do: [ charge: { call: charge, retry: { delay: 1h }, ${more} } ]`), {
    replies,
  });
  expect([status, calls.length]).toEqual([ending, attempts]);
});

test.each([
  ['its catch', '', (body) => [daily(body)], 2],
  // A child's clock begins at the machine's time, so here the window is short.
  [
    'the next child',
    'idempotency: { window: 0ms }',
    (body) => [daily(CHILD), file(`do: [ ${body} ]`, { name: 'child' })],
    1,
  ],
])('a step that succeeded is not sent again by %s once its key is forgotten', async (_, more, workflows, times) => {
  const replies = { charge: ['paid'], ship: [throttled(), throttled(), throttled(), 'sent'] };
  const body = `charge: { call: charge, ${more} }, ship: { call: ship, with: '\${ . }' }`;
  const { status, callsOf } = await play(workflows(body), { replies });
  expect([status, callsOf('charge').length, callsOf('ship').at(-1).input]).toEqual(['completed', times, 'paid']);
});

test.each([
  ['ignores its key', (poll) => poll],
  ['only reads', (poll) => defineStep({ readOnly: true }, (_, step) => step.idempotencyKey && poll())],
])('a step that %s is asked again for as long as its catch goes on', async (_, stepOf) => {
  let polls = 0;
  const body = "poll: { call: poll }, check: { if: '. < 4', raise: { error: { type: NotYet, status: 404 } } }";
  const { status } = await play(daily(body), { steps: { poll: stepOf(() => ++polls) } });
  expect([status, polls]).toEqual(['completed', 4]);
});

test('a redrive does not send a step again once its key is forgotten', async () => {
  const workflows = file(
    'do: [ hold: { call: hold, undo: [ free: { call: free } ] }, pay: { call: pay }, w: { wait: 2d }, ship: { call: ship } ]',
  );
  const world = await play(workflows, { replies: { hold: [], free: [], pay: [], ship: [permanent(), 'sent'] } });
  await world.run.redrive();
  await world.run.carryOn({ virtualTime: true });
  expect(world.order()).toEqual(['hold', 'pay', 'ship', 'free', 'hold', 'ship']);
});

test('a duplicate that comes after the provider has forgotten its business key is blocked, and not sent', async () => {
  const workflows = file('do: [ w: { wait: "${ .wait }" }, charge: { call: charge, idempotency: { key: .order } } ]');
  const { start, calls } = await setUp({ workflows, replies: { charge: [] } });
  const statuses = [];
  for (const wait of ['PT1S', 'PT2H', 'PT25H'])
    statuses.push(await (await start({ order: 1, wait }, { virtualTime: true })).carryOn());
  expect([statuses, calls.length]).toEqual([['completed', 'completed', 'blocked'], 2]);
});

test.each([
  ['a refusal', '', 402],
  ['a refusal under a business key', 'idempotency: { key: .order }', 402],
  ['an error that an operator says had no effect', '', 500],
])('a redrive after %s reaches the provider', async (_, more, status) => {
  const statuses = [status, 200];
  const provider = await startProvider(() => statuses.shift());
  const { run } = await play(file(`do: [ charge: { ${provider.post('/charge')}, ${more} } ]`), { input: { order: 1 } });
  if (status === 500) await run.resolve({ as: 'failed' }).then(() => run.carryOn());
  await run.redrive();
  expect([await run.carryOn(), provider.effects]).toEqual(['completed', ['/charge']]);
});

describe.each([
  ['a step', (step) => [file(`do: [ ${step} ]`)], ''],
  ['a step with a business key', (step) => [file(`do: [ ${step} ]`)], 'idempotency: { key: $workflow.input.order }'],
  ["a child's step", (step) => [file(`do: [ ${CHILD} ]`), file(`do: [ ${step} ]`, { name: 'child' })], ''],
])("a redrive of %s of the user's own", (_, workflows, more) => {
  test.each([
    [false, 1],
    [true, 2],
  ])('with newKey: %s has used %i keys', async (newKey, count) => {
    const step = `mail: { call: mail }, charge: { call: charge, ${more} }`;
    const replies = { mail: [], charge: [permanent(), 'paid'] };
    const world = await play(workflows(step), { input: { order: 1 }, replies });
    await world.run.redrive({ newKey });
    expect([await world.run.carryOn(), effects(world, 'charge'), effects(world, 'mail')]).toEqual([
      'completed',
      count,
      1,
    ]);
  });
});

test("a retry that was stored in time is not sent once the window of the step's definition has passed", async () => {
  let calls = 0;
  const once = { retry: { limit: { attempt: { count: 0 } } }, idempotency: { window: '1s' } };
  const charge = defineStep(once, async () => {
    calls++;
    // The window counts from the attempt's start, which this tells apart from its end.
    for (const began = Date.now(); Date.now() === began;) await new Promise(setImmediate);
    throw unavailable();
  });
  const workflows = { order: workflow(({ steps }) => steps.charge({})) };
  const world = await setUp({ workflows, steps: { charge } });
  const { id } = await world.start();
  await failureOf(world.engine.run(id));
  const [incident] = (await world.engine.run(id).show()).incidents;
  expect(Date.parse(incident.keyExpiresAt) - Date.parse(incident.at)).toBeLessThan(1000);

  // As `retry` stores it inside the window.
  const client = await world.reopen({ workflows: [], steps: {}, resume: false });
  await Engine.inside(client).backend().command(id, { kind: 'retry', target: incident.id, pastWindow: false });
  await expect.poll(() => Date.now() >= Date.parse(incident.keyExpiresAt)).toBe(true);
  const worker = await world.reopen({ workflows, steps: { charge }, resume: true });
  await shown(worker.run(id), { incidents: [{ error: { detail: expect.stringContaining('forgets a key') } }] });
  expect(calls).toBe(1);
});

test('a call in doubt that is made again with the same input is undone without an operator', async () => {
  const options = { ...ONCE, idempotency: { key: 'order-1' }, undo: { step: 'undoA', with: () => ({ fee: 30 }) } };
  const { run, callsOf } = await playCode(
    async (run) => {
      await run.steps.a({ cents: 1000 }, options).catch(() => run.steps.a({ cents: 1000 }, options));
      await run.steps.b();
    },
    { a: [unavailable(), 'paid'], b: [permanent()] },
  );
  expect([(await run.show()).incidents, callsOf('undoA')]).toMatchObject([[], [{ input: { fee: 30 } }]]);
});

test("a duplicate's attempt that never ended does not lead to undoing what a completed run holds", async () => {
  const undo = 'undo: { after: attempt, do: [ refund: { call: refund } ] }';
  const policy = 'idempotency: { key: .order }, timeout: { attempt: 500ms }';
  const { start, callsOf } = await setUp({
    workflows: file(`do: [ charge: { call: charge, ${policy}, ${undo} } ]`),
    replies: { charge: ['paid', held()], refund: [] },
  });
  await (await start({ order: 1 })).result();
  const duplicate = await start({ order: 1 });
  await duplicate.carryOn();
  expect([callsOf('refund'), (await duplicate.show()).incidents]).toEqual([[], []]);
});

test('an attempt that never ended, inside a task with an undo, is not undone while a completed run holds it', async () => {
  const charge = 'charge: { call: charge, idempotency: { key: .order }, timeout: { attempt: 500ms } }';
  const { start, callsOf } = await setUp({
    workflows: file(`do: [ pay: { do: [ ${charge} ], undo: { after: attempt, do: [ refund: { call: refund } ] } } ]`),
    replies: { charge: ['paid', held()], refund: [] },
  });
  await (await start({ order: 1 })).result();
  const duplicate = await start({ order: 1 });
  await duplicate.carryOn();
  const { id } = (await duplicate.show()).incidents.find(({ kind }) => kind === 'unknown-outcome');
  await duplicate.resolve({ target: id, output: 'paid' });
  await duplicate.carryOn();
  expect(callsOf('refund')).toEqual([]);
});
