import { Failure } from 'unwind';
import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test, vi } from 'vitest';
import { play, setUp } from '../../support/engine.ts';
import { permanent, throttled } from '../../support/steps.ts';

test("a workflow's error that JSON cannot hold ends its run, and holds up no commit", async () => {
  const bad = workflow(() => Promise.reject(new Failure({ type: 'TooMuch', data: { cents: 10n } })));
  const { status, error } = await play({ bad });
  expect(status).toBe('faulted');
  expect(error).toMatchObject({ type: 'TooMuch', data: { dropped: expect.stringContaining('BigInt') } });
});

test('changing a caught error does not change the record', async () => {
  const pay = workflow(async (run) => {
    const next = await run.steps.pay().catch((error) => error.data.cards.shift());
    await run.steps.note();
    await run.receive('go');
    return next;
  });
  const replies = { pay: [permanent('No', { data: { cards: ['first', 'second'] } })], note: [] };
  const world = await setUp({ workflows: { pay }, replies });
  const { id } = await world.start();
  await world.called('note');
  const run = (await world.reopen()).run(id);
  await run.send({ type: 'go' });
  expect(await run.result()).toBe('first');
});

test('no attempt starts after a deadline that passed while no engine was open', async () => {
  const charge = (run) => run.steps.charge({}, { retry: { delay: '1h' } });
  const pay = workflow((run) => run.scope(charge, { timeout: '2h' }));
  const world = await setUp({ workflows: { pay }, replies: { charge: [throttled(), 'charged'] } });
  const { id } = await world.start();
  await world.logged(/retrying/);
  await world.engine.close();
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3 * 3_600_000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  expect(await (await world.open()).run(id).carryOn()).toBe('faulted');
  expect(world.order()).toEqual(['charge']);
});

test('deploying a missing undo step carries on the repair of a run that has ended', async () => {
  const pay = workflow(async (run) => {
    await run.steps.charge({}, { undo: 'refund' });
    await run.steps.ship();
  });
  const world = await play({ pay }, { replies: { charge: [], refund: [permanent(), 'done'], ship: [permanent()] } });
  const lacking = await world.reopen({ steps: { charge: world.steps.charge, ship: world.steps.ship } });
  await lacking.run(world.id).retry();
  await lacking.run(world.id).carryOn();
  await lacking.close();
  await world.open();
  await world.called('refund', 2);
  expect(world.order()).toEqual(['charge', 'ship', 'refund', 'refund']);
});
