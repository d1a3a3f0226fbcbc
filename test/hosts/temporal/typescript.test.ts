import { writeFileSync } from 'node:fs';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { scratchFolder } from '../../support/folder.ts';
import { hang, permanent } from '../../support/steps.ts';
import { failureOf, shown } from '../contract/shared.ts';
import { eventually, SAMPLES, useTemporal } from './support.ts';

const server = useTemporal();

const replies = (more) => ({ reserve: [], release: [], charge: ['pay-1'], refund: [], ship: [], ...more });

async function setUp(more) {
  const world = await server.setUp({ replies: replies(more), resume: false });
  const engine = await world.reopen({ workflows: [], paths: [SAMPLES], resume: true });
  return { ...world, engine };
}

test('a workflow takes signals, queries and updates, and continues as new with its undos', async () => {
  const { engine, order } = await setUp({ ship: [permanent()] });
  const run = await engine.start('basket', { round: 0 });
  expect(await run.update('add', 'teapot')).toBe(1);
  await expect(run.update('add', 7)).rejects.toMatchObject({ status: 400, detail: 'an item is text' });
  expect(await server.client.workflow.getHandle(run.id).executeUpdate('add', { args: ['cup'] })).toBe(2);
  expect(await run.query('items')).toEqual(['teapot', 'cup']);
  expect(await server.client.workflow.getHandle(run.id).query('items')).toEqual(['teapot', 'cup']);
  await expect(run.query('item')).rejects.toMatchObject({ code: 'not-found' });
  for (let round = 0; round < 2; round++) await run.send({ type: 'close' });
  await failureOf(run);
  expect(order()).toEqual(['reserve', 'reserve', 'ship', 'release', 'release']);
  expect((await run.show()).timeline.map(({ message }) => message)).toContain('closing {"round":1}');
});

test('children of both languages hand over their undos, and one that is cancelled undoes itself first', async () => {
  const { engine, order, called, callsOf } = await setUp({ ship: [permanent(), hang] });
  const failed = await engine.start('parent');
  expect(await failureOf(failed)).toMatchObject({ type: 'Refused', instance: 'deliver' });
  expect(order()).toEqual(['charge', 'reserve', 'ship', 'release', 'refund']);
  expect(callsOf('refund')[0].input).toEqual({ payment: 'pay-1' });
  const { children } = await failed.show();
  expect(children).toMatchObject([{ workflow: 'pay', pending: false }, { workflow: 'deliver' }]);
  expect(await engine.run(children[0].id).show()).toMatchObject({ parent: failed.id, output: 'pay-1' });

  const cancelled = await engine.start('parent');
  await called('ship', 2);
  await cancelled.cancel();
  await failureOf(cancelled);
  expect(order().slice(5)).toEqual(['charge', 'reserve', 'ship', 'release', 'refund']);
});

test('of two results in one workflow task, the one that came first wins, however far it has to go', async () => {
  const world = await setUp();
  const run = await world.engine.start('race');
  await shown(run, { timers: [{}, {}] });
  await world.engine.close();
  const client = await world.open({ workflows: [], steps: {} });
  await shown(client.run(run.id), { timers: [] });
  expect(await (await world.open({ paths: [SAMPLES], resume: true })).run(run.id).result()).toBe('early');
});

test('a run replays after it cancelled a step or a child that was never sent, beside local activities', async () => {
  const { engine, called, order } = await setUp();
  const runs = [await engine.start('unsent', { loser: 'step' }), await engine.start('unsent', { loser: 'child' })];
  await called('ship', 2);
  for (const run of runs) await shown(run, { pending: [] });
  await eventually(() => engine.list()).toHaveLength(2);
  const problems = [];
  for await (const { problem } of engine.replay()) problems.push(problem);
  expect(problems).toEqual([undefined, undefined]);
  expect(order()).not.toContain('reserve');
});

test('a bug blocks the run and undoes nothing, replay names what would break, and corrected code carries it on', async () => {
  const { path } = scratchFolder();
  const world = await server.setUp({ replies: replies(), resume: false });
  async function deploy(name, body) {
    const text = `import { workflow } from 'unwind/workflow';\nexport const order = workflow(async (run, input: any) => {\n${body}\n});`;
    writeFileSync(path(`${name}.ts`), text);
    return world.reopen({ paths: [path(`${name}.ts`)], resume: false });
  }
  const charge = "await run.steps.charge({}, { undo: 'refund' });";
  const run = await (await deploy('buggy', `${charge}\nreturn input.customer.name;`)).start('order');
  expect(await run.carryOn()).toBe('blocked');
  await shown(run, { bug: { error: { title: 'TypeError', instance: expect.stringMatching(/buggy\.ts:4:/) } } });
  await world.logged(/blocked by/);
  // A replay finds its runs in the server's lists.
  await eventually(() => world.engine.list({ status: 'blocked' })).toHaveLength(1);

  const problemsOf = async (engine) => {
    const problems = [];
    for await (const { problem } of engine.replay()) problems.push(problem);
    return problems;
  };
  expect(await problemsOf(world.engine)).toEqual([expect.stringContaining('buggy.ts:4:')]);
  expect(await problemsOf(await deploy('other', 'await run.steps.reserve();'))).toEqual([
    expect.stringMatching(/does not match.*'\/reserve'$/),
  ]);
  // A business key takes a local activity, which a replay cannot run.
  const keyed = await deploy('keyed', `${charge}\nawait run.steps.ship({}, { idempotency: { key: 7 } });`);
  expect(await problemsOf(keyed)).toEqual([undefined]);
  const fixed = await deploy(
    'fixed',
    `run.log.info('new');\nif (run.changed('ship')) await run.steps.ship();\n${charge}\nreturn 'done';`,
  );
  expect(await problemsOf(fixed)).toEqual([undefined]);
  expect(await fixed.run(run.id).carryOn()).toBe('completed');
  expect(world.order()).toEqual(['charge']);
});

test("Temporal's call stack query names the line at which a run waits", async () => {
  const { engine } = await setUp();
  const run = await engine.start('race');
  await shown(run, { timers: [{}, {}] });
  expect(await server.client.workflow.getHandle(run.id).query('__stack_trace')).toMatch(/samples\/\w+\.ts:\d+/);
});

test("the SDK still tells whose a stray rejection is, so it blocks that run and spares the worker's others", async () => {
  const module = scratchFolder().write(
    'order.ts',
    `import { workflow } from 'unwind/workflow';
    export const order = workflow(async (run, { strays }) => {
      if (strays) void Promise.reject(new Error('stray'));
      return run.steps.charge();
    });`,
  );
  const world = await server.setUp({ replies: replies(), resume: false });
  const engine = await world.reopen({ paths: [module], resume: true });
  expect(await (await engine.start('order', { strays: true })).carryOn()).toBe('blocked');
  expect(await (await engine.start('order')).result()).toBe('pay-1');
});

test('after a step has failed, a rejection that is awaited late is no bug, and one that never is blocks', async () => {
  const module = scratchFolder().write(
    'order.ts',
    `import { workflow } from 'unwind/workflow';
    export const order = workflow(async (run, { strays }) => {
      const shipping = (async () => await run.steps.ship())();
      await run.sleep('1s');
      await shipping.catch(() => {});
      await Promise.reject(new Error('handled')).catch(() => {});
      if (strays) void Promise.reject(new Error('stray'));
      return run.steps.charge();
    });`,
  );
  const world = await server.setUp({ replies: replies({ ship: [permanent(), permanent()] }), resume: false });
  const engine = await world.reopen({ paths: [module], resume: true });
  expect(await (await engine.start('order')).result()).toBe('pay-1');
  await shown(await engine.start('order', { strays: true }), { status: 'blocked', error: { detail: 'stray' } });
});

test('a step is not sent while the one that would undo it is missing', async () => {
  const { steps, reopen, order } = await setUp();
  const engine = await reopen({ paths: [SAMPLES], steps: { ...steps, release: 'not a step' }, resume: true });
  const run = await engine.start('deliver');
  await shown(run, { status: 'blocked', error: { detail: expect.stringContaining('there is no step "release"') } });
  expect(order()).toEqual([]);
});

test('a workflow that cannot be bundled is refused with the reason', async () => {
  const { write } = scratchFolder();
  const world = await server.setUp({ workflows: file('do: [ say: { set: { a: 1 } } ]'), resume: false });
  const source = "import 'fs';\nimport { workflow } from 'unwind/workflow';\nexport const one = workflow(() => 1);";
  await expect(world.open({ paths: [write('node.ts', source)], resume: true })).rejects.toThrow(
    /cannot bundle[^]*'fs'/,
  );
  await expect(world.open({ workflows: { one: workflow(() => 1) }, resume: true })).rejects.toThrow(
    'give the path of its module',
  );
});
