import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { file, play } from '../../support/engine.ts';
import { hang, permanent, unavailable } from '../../support/steps.ts';
import { saga, sagaReplies } from '../contract/shared.ts';

const keysOf = (calls) => new Set(calls.map(({ key }) => key)).size;

/** Redrives, and gives the steps that were called because of it. */
async function again({ run, order }, action = () => run.redrive()) {
  const before = order().length;
  await action();
  await run.carryOn({ virtualTime: true });
  return order().slice(before);
}

test('it restarts at the earliest step that was undone, which gets a new key', async () => {
  const workflows = saga().replace('do:\n', 'do:\n  - check: { call: check }\n');
  const played = await play(workflows, { replies: sagaReplies({ check: [], ship: [permanent(), 'track-1'] }) });
  expect(await again(played)).toEqual(['reserve', 'charge', 'ship']);
  expect(await played.run.result()).toBe('track-1');
  expect(['reserve', 'charge', 'ship'].map((name) => keysOf(played.callsOf(name)))).toEqual([2, 2, 1]);
  const view = await played.run.show();
  expect(view.attempts.map(({ step }) => step)).toEqual(played.order());
  expect(view).toMatchObject({ status: 'completed', pending: [] });
  expect(view.error).toBeUndefined();
});

test('with nothing undone it restarts at the failed step', async () => {
  const played = await play(file('do: [ { one: { call: one } }, { two: { call: two } } ]'), {
    replies: { one: [], two: [permanent(), 2] },
  });
  expect(await again(played)).toEqual(['two']);
  expect(await played.run.result()).toBe(2);
});

test('it can fail and be redriven again, with new keys for the undos too', async () => {
  const played = await play(saga(), { replies: sagaReplies({ ship: [permanent(), permanent(), 'track-1'] }) });
  expect(await again(played)).toEqual(['reserve', 'charge', 'ship', 'refund', 'release']);
  expect(await again(played)).toEqual(['reserve', 'charge', 'ship']);
  expect([keysOf(played.callsOf('charge')), keysOf(played.callsOf('refund'))]).toEqual([3, 2]);
});

test('it is refused while a failed undo or an unknown outcome stands, and for a run that did not fault', async () => {
  const undoFailed = await play(saga(), { replies: sagaReplies({ ship: [permanent(), null], refund: [permanent()] }) });
  await expect(undoFailed.run.redrive()).rejects.toThrow(/failed-undo/);
  await undoFailed.run.resolve();
  await undoFailed.run.carryOn();
  expect(await again(undoFailed)).toEqual(['reserve', 'charge', 'ship']);
  await expect(undoFailed.run.redrive()).rejects.toThrow(/is completed/);
  const unknown = await play(saga(), { replies: sagaReplies({ ship: [unavailable()] }) });
  await expect(unknown.run.redrive()).rejects.toThrow(/unknown-outcome/);
});

test('what a catch undid before it raised is done again, and a failure that was handled earlier is left', async () => {
  const workflows = file(`
do:
  - first:
      try: [ { hold: { call: hold, undo: [ { free: { call: free } } ] } }, { odd: { call: odd } } ]
      catch: {}
  - second:
      try: [ { charge: { call: charge, undo: [ { refund: { call: refund } } ] } }, { ship: { call: ship } } ]
      catch: { do: [ { giveUp: { raise: { error: { type: GaveUp, status: 422 } } } } ] }`);
  const played = await play(workflows, {
    replies: sagaReplies({ hold: [], free: [], odd: [permanent()], ship: [permanent(), 'track-1'] }),
  });
  expect(await again(played)).toEqual(['charge', 'ship']);
  expect(keysOf(played.callsOf('charge'))).toBe(2);
});

test('a parallel step that succeeded and was not undone is not repeated', async () => {
  const workflows = file(`
do:
  - both:
      fork:
        branches:
          - left: { call: left }
          - right: { do: [ { pause: { wait: 1s } }, { work: { call: right } } ] }`);
  const played = await play(workflows, { replies: { left: [1], right: [permanent(), 2] } });
  expect(await again(played)).toEqual(['right']);
  expect(await played.run.result()).toEqual([1, 2]);
});

test('an undone task that is not a step is done again, and undone again', async () => {
  const workflows = file(`
do:
  - before: { call: before }
  - mark: { set: { marked: true }, undo: [ { unmark: { call: unmark } } ] }
  - middle: { call: middle }
  - last: { call: last }`);
  const played = await play(workflows, { replies: { before: [], unmark: [], middle: [], last: [permanent()] } });
  expect(await again(played)).toEqual(['middle', 'last', 'unmark']);
});

test('a deadline that had passed starts afresh', async () => {
  const workflows = file(
    'do: [ { ask: { call: ask } }, { hear: { listen: { to: { one: { with: { type: yes } } } }, timeout: { after: 3d } } } ]',
  );
  const { run, order, engine } = await play(workflows, { replies: { ask: [] } });
  await run.redrive();
  await run.send({ type: 'yes', data: 'approved' });
  expect(await engine.run(run.id).result()).toEqual(['approved']);
  expect(order()).toEqual(['ask']);
});

test('past the point of no return, a retry sends the failed step again and an output stands in for it', async () => {
  const workflows = saga({ charge: 'commit: true' }).replace(/ +undo: \{ do.*\n/, '');
  const retried = await play(workflows, { replies: sagaReplies({ ship: [unavailable(), 'track-1'] }) });
  expect(retried.status).toBe('blocked');
  expect(await again(retried, () => retried.run.retry())).toEqual(['ship']);
  expect(await retried.run.show()).toMatchObject({
    status: 'completed',
    needsAttention: false,
    incidents: [],
    committed: true,
  });
  expect(keysOf(retried.callsOf('ship'))).toBe(1);

  const resolved = await play(workflows, { replies: sagaReplies({ ship: [permanent()] }) });
  expect(await again(resolved, () => resolved.run.resolve({ output: 'by hand' }))).toEqual([]);
  expect(await resolved.run.result()).toBe('by hand');

  const givenUp = await play(workflows, { replies: sagaReplies({ ship: [permanent()] }) });
  expect(await again(givenUp, () => givenUp.run.resolve())).toEqual([]);
  expect((await givenUp.run.show()).status).toBe('faulted');
});

test('a TypeScript run is redriven by the same rules, through its child too', async () => {
  const parent = workflow(async (run) => {
    await run.steps.reserve({}, { undo: 'release' });
    return run.child('child');
  });
  const child = workflow(async (run) => {
    await run.steps.charge({}, { undo: 'refund' });
    return run.steps.ship();
  });
  const played = await play({ parent, child }, { replies: sagaReplies({ ship: [permanent(), 'track-1'] }) });
  expect(await again(played)).toEqual(['reserve', 'charge', 'ship']);
  expect(await played.run.result()).toBe('track-1');
  expect(keysOf(played.callsOf('charge'))).toBe(2);
});

test("it is refused while a child's undo has failed", async () => {
  const parent = workflow((run) => run.child('child'));
  const child = workflow(async (run) => {
    await run.steps.charge({}, { undo: 'refund' });
    return run.steps.ship();
  });
  const { run } = await play(
    { parent, child },
    { replies: sagaReplies({ ship: [permanent()], refund: [permanent()] }) },
  );
  await expect(run.redrive()).rejects.toThrow(/of its child .* failed-undo/);
});

test('it is refused, and the run needs attention, while the undo of an effect that was found is still to succeed', async () => {
  const { run, logged } = await play(saga(), { replies: sagaReplies({ charge: [unavailable()], refund: [hang] }) });
  await run.resolve({ output: 'pay-found' });
  await logged(/is settled/);
  expect(await run.show()).toMatchObject({ needsAttention: true, pending: [{ step: 'refund' }] });
  await expect(run.redrive()).rejects.toThrow(/repair/);
});
