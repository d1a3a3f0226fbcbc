import { workflow } from 'unwind/workflow';
import { Failure } from 'unwind';
import { expect, test } from 'vitest';
import { file, play, setUp } from '../../support/engine.ts';
import { permanent, unavailable } from '../../support/steps.ts';

// How many effects a provider would see: one for each key.

const effects = (world, step) => new Set(world.callsOf(step).map(({ key }) => key)).size;
const ONCE = { retry: { limit: { attempt: { count: 0 } } } };

async function after(world, ...actions) {
  for (const action of actions) await action(world.run).then(() => world.run.carryOn());
  return (await world.run.show()).status;
}

test.each([
  {
    test: workflow(async (run) => {
      await run.steps.charge({}, { undo: 'refund' });
      const { tracking } = await run.steps.ship({}, { commit: true });
      if (typeof tracking !== 'number') throw new Failure({ type: 'NoTracking' });
    }),
  },
  file(`do:
  - charge: { call: charge, undo: [{ refund: { call: refund } }] }
  - ship: { call: ship, commit: true }
  - tracking: { set: { next: '\${ .tracking + 1 }' } }`),
])('a retry does not go back behind a point of no return whose result was the trouble', async (source) => {
  const world = await play(source, { replies: { charge: [], refund: [], ship: [{ tracking: 'x' }, permanent()] } });
  expect(await after(world, (run) => run.retry())).toBe('blocked');
  expect(world.order()).toEqual(['charge', 'ship']);
});

const family = {
  parent: workflow(async (run) => {
    await run.child('child');
    await run.steps.last();
  }),
  child: workflow(async (run) => {
    await run.child('grandchild');
    await run.steps.ship();
  }),
  grandchild: workflow(async (run) => {
    await run.steps.pay();
    await run.steps.hold({}, { undo: 'release' });
  }),
};

test.each(['ship', 'last'])('after %s fails, the next child has new keys for what was undone alone', async (step) => {
  const replies = { pay: [], hold: [], release: [], ship: [], last: [], [step]: [permanent(), permanent(), 'done'] };
  const world = await play(family, { replies });
  const redrive = (run) => run.redrive();
  expect(await after(world, redrive, redrive)).toBe('completed');
  const counts = ['pay', 'hold', 'release', 'ship'].map((name) => effects(world, name));
  expect(counts).toEqual([1, 3, 2, 1]);
});

test("a child's unknown outcome that an operator has undone is not sent again under its key", async () => {
  const parent = workflow((run) => run.child('child'));
  const child = workflow((run) => run.steps.charge({}, { ...ONCE, undo: 'refund' }));
  const world = await play({ parent, child }, { replies: { charge: [unavailable(), 'charged'], refund: [] } });
  const childRun = world.engine.run(world.children[0].id);
  await childRun.retry();
  await childRun.carryOn();
  expect(await after(world, (run) => run.redrive())).toBe('completed');
  expect(world.order()).toEqual(['charge', 'charge', 'refund', 'charge']);
  expect(effects(world, 'charge')).toBe(2);
});

test('an effect that was taken back by hand gets a new key', async () => {
  const undo = { step: 'refund', with: ({ output }) => output };
  const pay = workflow((run) => run.steps.charge({}, { ...ONCE, undo }));
  const world = await play({ pay }, { replies: { charge: [unavailable(), { id: 'p1' }], refund: [] } });
  const actions = [(run) => run.retry(), (run) => run.resolve({ note: 'refunded' }), (run) => run.redrive()];
  expect(await after(world, ...actions)).toBe('completed');
  const [first, again, redriven] = world.callsOf('charge').map(({ key }) => key);
  expect([again === first, redriven === first]).toEqual([true, false]);
});

test('one effect under a business key is undone under one key, by whichever call or run', async () => {
  const pay = workflow(async (run) => {
    for (let pass = 0; pass < 2; pass++) await run.steps.charge({}, { idempotency: { key: 'o1' }, undo: 'refund' });
    await run.receive('stop');
    throw new Failure({ type: 'Stopped' });
  });
  const world = await setUp({ workflows: { pay }, replies: { charge: [], refund: [] } });
  const runs = [await world.start(), await world.start()];
  await world.called('charge', 4);
  for (const run of runs) await run.send({ type: 'stop' }).then(() => run.carryOn());
  expect(world.callsOf('refund')).toHaveLength(4);
  expect([effects(world, 'charge'), effects(world, 'refund')]).toEqual([1, 1]);
});
