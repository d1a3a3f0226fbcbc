import { Failure } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { hang, permanent } from '../support/steps.ts';
import { go, playCode, startCode } from './support.ts';

test('signals wait for the run, in order, across a reopen, and a duplicate is dropped', async () => {
  const world = await startCode(async (run) => {
    await go(run);
    return [await run.receive('n', { where: (n) => n > 1 }), await run.receive('n'), await run.receive('n')];
  });
  for (const n of [1, 1, 2]) await world.run().send({ type: 'n', id: `n${n}`, data: n });
  await world.reopen();
  await world.send('go');
  await world.send('n', 3);
  expect((await world.end()).output).toEqual([2, 1, 3]);
});

test('a filter that gives undefined takes nothing', async () => {
  const world = await startCode((run) => run.receive('vote', { where: (vote) => vote.approved }));
  await world.send('vote', {});
  await world.send('vote', { approved: true });
  expect((await world.end()).output).toEqual({ approved: true });
});

test.each([
  ['receive', (run) => run.receive('go', { timeout: '3d' })],
  ['until', (run) => run.until(() => false, { timeout: '3d' })],
])('%s fails with a timeout at its deadline', async (_, wait) => {
  const { output } = await playCode(async (run) => {
    const start = run.now();
    const error = await wait(run).catch((thrown) => thrown);
    return [Failure.find(error, 'timeout').status, Math.floor((run.now() - start) / 3_600_000)];
  });
  expect(output).toEqual([408, 72]);
});

async function basket(run) {
  const items = [];
  let isClosed = false;
  run.onSignal('close', () => (isClosed = true));
  run.onQuery('items', (from) => items.slice(from ?? 0));
  run.onUpdate('add', async (item) => items.push(await run.steps.a(item)), {
    validate(item) {
      if (typeof item !== 'string') throw new Error('an item is text');
    },
  });
  await run.until(() => isClosed);
  return items;
}

test('updates validate, call steps and reply, and queries see the result, across a reopen', async () => {
  const world = await startCode(basket, { a: [(item) => (item === 'gone' ? permanent('SoldOut') : item)] });
  expect(await world.run().update('add', 'tea')).toBe(1);
  await expect(world.run().update('add', 7)).rejects.toMatchObject({ status: 400, detail: 'an item is text' });
  await expect(world.run().update('add', 'gone')).rejects.toMatchObject({ type: 'SoldOut' });
  await expect(world.run().update('ad', 'tea')).rejects.toThrow(/no update "ad".*add/);
  await world.reopen();
  expect(await world.run().update('add', 'jam')).toBe(2);
  expect(await world.run().query('items', 1)).toEqual(['jam']);
  await expect(world.run().query('item')).rejects.toThrow(/no query "item".*items/);
  await world.send('close');
  expect([(await world.end()).output, world.order().length]).toEqual([['tea', 'jam'], 3]);
  expect(await world.run().query('items')).toEqual(['tea', 'jam']);
});

test('a query that is async, throws or calls a step leaves the run as it was', async () => {
  const world = await startCode((run) => {
    run.onQuery('async', () => Promise.reject(new Error('unseen')));
    run.onQuery('throws', (input) => input.missing);
    run.onQuery('acts', () => void run.steps.a());
    return go(run);
  });
  await expect(world.run().query('async')).rejects.toThrow(/must not be async/);
  await expect(world.run().query('throws')).rejects.toThrow(/missing/);
  await world.run().query('acts');
  await world.send('go');
  expect([(await world.end()).status, world.order()]).toEqual(['completed', []]);
});

test('a run that is undoing takes no updates', async () => {
  const world = await startCode(
    async (run) => {
      run.onUpdate('change', () => 'accepted');
      await run.steps.a({}, { undo: 'undoA' });
      throw permanent();
    },
    { undoA: [hang] },
  );
  await world.called('undoA');
  await expect(world.run().update('change')).rejects.toThrow(/takes no update/);
});

test('an update that continueAsNew cuts short is refused, and not left waiting', async () => {
  const world = await startCode(
    async (run) => {
      run.onUpdate('slow', () => run.steps.a());
      await go(run);
      return run.continueAsNew({});
    },
    { a: [hang] },
  );
  const refusal = world
    .run()
    .update('slow')
    .catch((error) => error.message);
  await world.called('a');
  await world.send('go');
  expect(await refusal).toMatch(/ended before it answered/);
});
