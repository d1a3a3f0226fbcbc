import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { permanent } from '../support/steps.ts';
import { go, startCode } from './support.ts';

const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 3, depthSize: 'large' },
    fc.record({ kind: fc.constantFrom('step', 'step', 'fail', 'sleep', 'hops'), n: fc.nat(4) }),
    ...['promises', 'scopes'].map((group) =>
      fc.record({
        kind:
          group === 'promises' ? fc.constantFrom('race', 'all', 'any') : fc.constantFrom('first', 'timed', 'series'),
        parts: fc.array(tie('tree'), { minLength: 2, maxLength: 3 }),
      }),
    ),
  ),
}));

/** Runs a tree of races, and writes down how each node ended, in the order that the code saw it. */
async function perform(run, { kind, n, parts }, path, trace) {
  const branches = parts?.map((part, index) => (inner) => perform(inner, part, `${path}.${index}`, trace));
  const ways = {
    step: () => run.steps.a({ n, path }, { undo: { step: 'undoA', with: ({ input }) => input.path } }),
    fail: () => run.steps.a({ n, path, fails: true }),
    sleep: () => run.sleep(n).then(() => path),
    async hops() {
      for (let hop = 0; hop < n; hop++) await null;
      return run.random();
    },
    race: () => Promise.race(branches.map((branch) => branch(run))),
    all: () => Promise.all(branches.map((branch) => branch(run))),
    any: () => Promise.any(branches.map((branch) => branch(run))).catch(({ errors }) => Promise.reject(errors[0])),
    first: () => run.race(...branches),
    timed: () => run.scope((inner) => Promise.all(branches.map((branch) => branch(inner))), { timeout: 8 }),
    async series() {
      for (const branch of branches) await branch(run).catch(() => {});
      return path;
    },
  };
  try {
    const result = await ways[kind]();
    trace.push([path, result, run.now()]);
    return result;
  } catch (error) {
    trace.push([path, error.message, run.now()]);
    throw error;
  }
}

async function racer({ n, path, fails }) {
  for (let turn = 0; turn < n; turn++) await setImmediate();
  return fails ? permanent() : path;
}

test('a workflow full of races decides the same after a reopen, wherever that falls', async () => {
  const traces = new Map();
  const world = await startCode(
    async (run, { parts = [] }) => {
      const trace = [];
      traces.set(run.id, [...(traces.get(run.id) ?? []), trace]);
      await run.scope((inner) => perform(inner, { kind: 'series', parts }, '', trace));
      run.log.info(`decided ${run.id}.`);
      await go(run);
      return trace;
    },
    { a: [racer] },
  );
  const samples = fc.sample(fc.array(tree, { minLength: 2, maxLength: 3 }), { seed: 3, numRuns: 48 });
  const ids = [];
  while (samples.length > 0) {
    const before = world.calls.length;
    const runs = await Promise.all(samples.splice(0, 6).map((parts) => world.start({ parts })));
    ids.push(...runs.map(({ id }) => id));
    const decided = () => Promise.all(runs.map(({ id }) => world.logged(new RegExp(`decided ${id}`))));
    await Promise.race([world.called('a', world.callsOf('a').length + 1 + (before % 7)), decided()]);
    await world.reopen();
    await decided();
  }
  await world.reopen();
  for (const id of ids) {
    const run = world.engine.run(id);
    await run.send({ type: 'go' });
    expect(await run.carryOn()).toBe('completed');
    const final = await run.result();
    expect(traces.get(id).length).toBeGreaterThan(1);
    for (const trace of traces.get(id)) expect(trace).toEqual(final.slice(0, trace.length));
  }
  const wereInterrupted = ids.filter((id) => traces.get(id).length > 2);
  expect(wereInterrupted.length).toBeGreaterThan(30);
  expect(world.callsOf('undoA').length).toBeGreaterThan(10);
});
