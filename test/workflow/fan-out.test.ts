import { randomBytes } from 'node:crypto';
import Database from 'better-sqlite3';
import { aesGcmCodec } from 'unwind';
import { Failure, workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { file, play, setUp } from '../support/engine.ts';
import { effects, held, permanent, throttled } from '../support/steps.ts';
import { code, go, playCode, startCode } from './support.ts';

const inputsOf = (world, step) => world.callsOf(step).map(({ input }) => input);
const UNDO_A = { undo: { step: 'undoA', with: ({ input }) => input } };

describe('run.map', () => {
  test('keeps to its bound, and gives the results in the order of the items', async () => {
    const { output } = await playCode(async (run) => {
      let [running, most] = [0, 0];
      async function each(run, minutes, index) {
        most = Math.max(most, ++running);
        await run.sleep({ minutes });
        running--;
        return index;
      }
      return [await run.map(new Set([9, 1, 5, 2]), each, { concurrency: 2 }), most, await run.map([], each)];
    });
    expect(output).toEqual([[0, 1, 2, 3], 2, []]);
  });

  test('stops the other items when one fails, starts no more, and undoes them before it throws', async () => {
    const world = await playCode(async (run) => {
      async function each(run, minutes) {
        await run.steps.a(minutes, UNDO_A);
        await run.sleep({ minutes });
        if (minutes === 2) throw new Failure({ type: 'Stop' });
      }
      return run.map([1, 9, 2, 3], each, { concurrency: 2 }).catch(({ type }) => run.steps.d(type));
    });
    expect([inputsOf(world, 'a'), inputsOf(world, 'undoA').sort()]).toEqual([
      [1, 9, 2],
      [1, 2, 9],
    ]);
    expect(world.calls.at(-1)).toMatchObject({ step: 'd', input: 'Stop' });
  });

  test('gives an item the same key after a redrive, whichever item ends first', async () => {
    let delays = [1, 2];
    const body = async (run) => {
      await run.steps.b({}, { undo: 'undoB' });
      await run.map([0, 1], async (run, item) => [await run.sleep({ minutes: delays[item] }), await run.steps.a(item)]);
      await run.steps.d();
    };
    const world = await playCode(body, { d: [permanent(), null] });
    delays = [2, 1];
    await world.run.redrive();
    await world.run.carryOn({ virtualTime: true });
    const [first, second, ...again] = world.callsOf('a').map(({ input, key }) => [input, key]);
    expect(again).toEqual([second, first]);
  });
});

describe('a child with a chosen id', () => {
  const inner = workflow(({ steps }) => steps.a({}, { undo: 'undoA' }));
  const replies = { a: [], undoA: [], d: [permanent(), null] };

  test('is a new run after a redrive has undone it, at any depth', async () => {
    const middle = workflow((run) => run.child('inner', {}, { id: 'deep' }));
    const main = async (run) => [await run.child('middle', {}, { id: 'near' }), await run.steps.d()];
    const world = await play([code(main, { middle, inner })], { replies });
    await world.engine.run(world.id).redrive();
    await world.run.carryOn({ virtualTime: true });
    expect([world.order().join(' '), effects(world, 'a')]).toEqual(['a d undoA a d', 2]);
    expect((await world.engine.list()).map(({ id }) => id).sort()).toEqual(
      [world.id, 'deep', 'deep~1', 'near', 'near~1'].sort(),
    );
  });

  test('in a file gets a suffix for each retry', async () => {
    const parent = file(
      `do: [ sub: { run: { workflow: { name: child, id: '\${ "pay-" + .id }' } }, retry: { limit: { attempt: { count: 1 } } } } ]`,
    );
    const child = file('do: [ a: { call: a } ]', { name: 'child' });
    const { status, children } = await play([parent, child], {
      input: { id: '7' },
      replies: { a: [throttled(), null] },
    });
    expect([status, children.map(({ id }) => id)]).toEqual(['completed', ['pay-7', 'pay-7~1']]);
  });

  test('runs once, and is undone once, when two parents start it together', async () => {
    const main = async (run) => [await run.child('inner', {}, { id: 'one' }), await run.steps.d()];
    const gate = held();
    const world = await setUp({ workflows: [code(main, { inner })], replies: { ...replies, d: [gate] } });
    const start = async () => (await world.engine.start('main', {})).result().catch(({ type }) => type);
    const both = Promise.all([start(), start()]);
    await world.called('d', 2);
    gate.release(permanent());
    expect(await both).toEqual(['Refused', 'Refused']);
    expect(world.order().sort()).toEqual(['a', 'd', 'd', 'undoA']);
  });

  test('gives no result once it has been undone, to a later pass of its own parent either, at any depth', async () => {
    const middle = workflow((run) => run.child('inner', {}, { id: 'deep' }));
    async function main(run) {
      const call = (run) => run.child('middle', {}, { id: 'near' });
      await run.scope(async (run) => [await call(run), await run.steps.d()]).catch(() => {});
      const again = [call(run), run.child('inner', {}, { id: 'deep' }), run.start('inner', {}, { id: 'deep' })];
      return Promise.all(again.map((result) => result.catch(({ status, detail }) => `${status} ${detail}`)));
    }
    const world = await play([code(main, { middle, inner })], { replies });
    expect(world.output).toEqual(Array(3).fill(expect.stringMatching(/^409 .* its parent has undone it/)));
    expect(world.order().join(' ')).toBe('a d undoA');
  });

  test('is not run again once retention has removed it', async () => {
    const main = async (run) => [
      await run.start('inner', {}, { id: 'one' }),
      await run.child('inner', {}, { id: 'one' }).catch(({ status, detail }) => `${status} ${detail}`),
    ];
    const { engine, order } = await setUp({ workflows: [code(main, { inner })], replies });
    await (await engine.start('inner', {}, { id: 'one' })).result();
    expect(await engine.prune({ olderThan: 0 })).toBe(1);
    const output = await (await engine.start('main', {})).result();
    expect([output, order()]).toEqual([['one', expect.stringMatching(/^409 .* removed/)], ['a']]);
  });

  test('is pruned with its own parent, and not with another caller', async () => {
    const main = async (run, { waits }) => [await run.child('inner', {}, { id: 'one' }), waits && (await go(run))];
    const codec = aesGcmCodec(`k:${randomBytes(32).toString('base64')}`);
    const { engine, called } = await setUp({ workflows: [code(main, { inner })], replies, codec });
    const parent = await engine.start('main', { waits: true });
    await called('a');
    await (await engine.start('main', {})).result();
    expect(await engine.prune({ olderThan: 0 })).toBe(1);
    await parent.send({ type: 'go' });
    await parent.result();
    expect(await engine.prune({ olderThan: 0 })).toBe(2);
  });

  test("is shown although its parent's journal cannot be read", async () => {
    const main = (run) => run.child('inner', {}, { id: 'one' });
    const { engine, db } = await setUp({ workflows: [code(main, { inner })], replies });
    await (await engine.start('main', {}, { id: 'top' })).result();
    const database = new Database(db);
    database.exec("UPDATE journal SET entries = '[' WHERE run = (SELECT key FROM runs WHERE id = 'top')");
    database.close();
    await expect(engine.run('top').show()).rejects.toThrow('damaged');
    expect(await engine.run('one').show()).toMatchObject({ status: 'completed', parent: 'top' });
  });

  test("cannot have an ancestor's id, which it would wait for for ever", async () => {
    const middle = workflow((run) => run.child('main', {}, { id: 'top' }));
    const { engine } = await setUp({ workflows: [code((run) => run.child('middle'), { middle })] });
    await expect((await engine.start('main', {}, { id: 'top' })).result()).rejects.toThrow("an ancestor's id");
  });

  test("is left alone by a forced cancel, if it is another caller's run", async () => {
    const others = { inner: workflow((run) => run.receive('go')) };
    const world = await startCode(
      (run) => run.receive('go').then(() => run.child('inner', {}, { id: 'one' })),
      {},
      { others },
    );
    await world.engine.start('inner', {}, { id: 'one' });
    await world.send('go');
    await world.logged(/started the child/);
    await world.deploy((run) => run.steps.b());
    await world.run().cancel({ force: true });
    expect((await world.end()).status).toBe('cancelled');
    await world.engine.run('one').send({ type: 'go', data: 'alive' });
    expect(await world.engine.run('one').result()).toBe('alive');
  });
});

describe('a sleep until a date', () => {
  const DUE = '2060-01-31T09:00:00+01:00';

  test.each([
    [
      'TypeScript',
      code(async (run) => [await run.sleepUntil('2001-01-01'), await run.sleepUntil(DUE), await run.steps.a()]),
    ],
    [
      'YAML',
      file(`do: [ past: { wait: { until: '2001-01-01' } }, due: { wait: { until: '\${ .due }' } }, a: { call: a } ]`),
    ],
  ])('in %s ends at that date, or at once if it has passed', async (_, source) => {
    const { attempts } = await play([source], { input: { due: DUE }, replies: { a: [] } });
    expect(attempts[0].startedAt).toMatch(/^2060-01-31T08:0/);
  });

  test('keeps its date through a redrive', async () => {
    const body = (run) =>
      Promise.all([run.sleepUntil(DUE).then(() => run.steps.a()), run.sleep('100d').then(() => run.steps.d())]);
    const { run } = await playCode(body, { d: [permanent(), null] });
    await run.redrive();
    await run.carryOn({ virtualTime: true });
    expect((await run.show()).attempts.at(-1).startedAt).toMatch(/^2060-01-31T08:0/);
  });

  test('in a file refuses what is no date', async () => {
    await expect(play([file('do: [ x: { wait: { until: soon } } ]')])).rejects.toThrow('"soon" is not a date');
    const { error } = await play([file("do: [ x: { wait: { until: '${ 5 }' } } ]")]);
    expect(error.detail).toContain('todate');
  });
});

test.each([
  ['a day that does not exist', (run) => run.sleepUntil('2031-02-30'), 'is not a date'],
  ['a time with no offset', (run) => run.sleepUntil('2031-01-31T09:00:00'), 'with Z or an offset'],
  ['an invalid Date', (run) => run.sleepUntil(new Date(NaN)), 'Invalid Date is not a date'],
  ['a time in seconds', (run) => run.sleepUntil(Math.floor(run.now() / 1000) + 60), 'looks like seconds'],
  ['an id that is undefined', (run) => run.child('main', {}, { id: undefined }), "a run's id is text"],
  ["its parent's id", (run) => run.child('main', {}, { id: run.id }), "cannot have its parent's id"],
  ['a concurrency of 0', (run) => run.map([1], (run) => run.sleep(1), { concurrency: 0 }), 'from 1 to 1000, not 0'],
  ['items that are no list', (run) => run.map('ab', (run) => run.sleep(1)), 'takes a list'],
])('refuses %s', async (_, body, message) => {
  expect((await playCode(body)).error.detail).toContain(message);
});
