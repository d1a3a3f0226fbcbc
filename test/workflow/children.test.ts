import { Failure, workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { file } from '../support/engine.ts';
import { hang, permanent } from '../support/steps.ts';
import { startCode } from './support.ts';

const CHILDREN = {
  TypeScript: {
    others: {
      inner: workflow(async ({ steps }, input) => {
        await steps.b(input, { undo: 'undoB' });
        return steps.c({}, { readOnly: true });
      }),
    },
  },
  YAML: {
    files: [
      file('do:\n- b: { call: b, with: "${ . }", undo: [undoB: { call: undoB }] }\n- c: { call: c }', {
        name: 'inner',
      }),
    ],
  },
};

async function parent(run) {
  await run.steps.a({}, { undo: 'undoA' });
  const output = await run.child('inner', { n: 1 });
  await run.steps.d();
  return output;
}

describe.each(Object.keys(CHILDREN))('a child in %s', (language) => {
  const start = (replies, body = parent) => startCode(body, replies, CHILDREN[language]);

  test('gets its input and gives its output, across a reopen', async () => {
    const world = await start({ c: [hang, 'C'] });
    await world.called('c');
    await world.reopen();
    expect([(await world.end()).output, world.order()]).toEqual(['C', ['a', 'b', 'c', 'c', 'd']]);
    expect(world.callsOf('b')[0].input).toEqual({ n: 1 });
  });

  test('hands its undos to the parent, which keeps them across a reopen', async () => {
    const world = await start({ d: [hang, permanent()] });
    await world.called('d');
    await world.reopen();
    expect([(await world.end()).status, world.order().slice(5)]).toEqual(['faulted', ['undoB', 'undoA']]);
  });

  test('that fails undoes itself before the parent hears of it', async () => {
    const world = await start({ c: [permanent()] }, (run) =>
      run.child('inner').catch((error) => run.steps.d().then(() => Failure.find(error, 'Refused').status)),
    );
    expect([(await world.end()).output, world.order()]).toEqual([422, ['b', 'c', 'undoB', 'd']]);
  });

  test('is cancelled with its parent, and finishes undoing first, across a reopen', async () => {
    const world = await start({ c: [hang], undoB: [hang, null] });
    await world.called('c');
    await world.run().cancel();
    await world.called('undoB');
    await world.reopen();
    const { status, children } = await world.end();
    expect([status, world.order().slice(3)]).toEqual(['cancelled', ['undoB', 'undoB', 'undoA']]);
    expect((await world.engine.run(children[0].id).show()).status).toBe('cancelled');
  });

  test('can run several times side by side, under different keys', async () => {
    const world = await start({ c: [(_, step) => step.runId] }, (run) =>
      Promise.all([1, 2, 3].map((n) => run.child('inner', { n }))),
    );
    expect(new Set((await world.end()).output).size).toBe(3);
    expect(new Set(world.callsOf('b').map(({ key }) => key)).size).toBe(3);
  });
});
