import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { setUp } from '../support/engine.ts';

// Branches that one input wakes take their positions in the order in which their promises settle. So the number of
// turns of the promise queue that each call takes is part of the stored format: with another, old runs fail to replay.

/** How many turns pass until `promise` settles. */
async function turnsOf(promise) {
  let isSettled = false;
  const settle = () => (isSettled = true);
  promise.then(settle, settle);
  let turns = 0;
  for (; !isSettled && turns < 100; turns++) await null;
  return turns;
}

async function turnsIn(body, act) {
  const turns = {};
  const counting = workflow(async (run) => {
    await body(run, async (name, promise) => (turns[name] = await turnsOf(promise)));
  });
  const run = await (await setUp({ workflows: { counting }, replies: { step: [] } })).start();
  await act?.(run);
  await run.carryOn();
  return turns;
}

const empty = async (run) => run.id;

test('scopes take the turns that stored runs were recorded with', async () => {
  const turns = await turnsIn(async (run, count) => {
    await count('scope', run.scope(empty));
    await count('shielded', run.shielded(empty));
    await count('race', run.race(empty, empty));
  });
  expect(turns).toEqual({ race: 15, scope: 7, shielded: 7 });
});

test('calls after a cancel take the turns that stored runs were recorded with', async () => {
  const turns = await turnsIn(
    async (run, count) => {
      await run.receive('never').catch(() => {});
      await count('step', run.steps.step());
      await count('sleep', run.sleep('1s'));
      await count('receive', run.receive('never'));
      await count('child', run.child('counting'));
      await count('scope', run.scope(empty));
    },
    (run) => run.cancel(),
  );
  expect(turns).toEqual({ child: 3, receive: 3, scope: 3, sleep: 2, step: 1 });
});

test('a function that has returned can start steps for as many turns as in stored runs', async () => {
  const late = workflow(async (run) => {
    void (async () => {
      for (let turn = 0; turn < 20; turn++, await null) void run.steps.step({ turn });
    })();
  });
  const run = await (await setUp({ workflows: { late }, replies: { step: [] } })).start();
  await run.result();
  expect((await run.show()).tasks.length).toBe(4);
});
