import { defineStep } from 'unwind';
import { Failure, workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { file, play, setUp } from '../support/engine.ts';
import { effects, hang, permanent, throttled, unavailable } from '../support/steps.ts';
import { ONCE, playCode, startCode, succeedsLate } from './support.ts';

const FINAL = { final: true };
const undone = (name) => `${name}: { call: ${name}, undo: [ back: { call: undo${name.toUpperCase()} } ] }`;
const STEPS = { a: [], b: [], c: [], d: [], undoA: [], undoB: [], undoC: [] };

const IN_BOTH = {
  TypeScript: {
    main: workflow(async (run) => {
      await run.steps.a({}, { undo: 'undoA' });
      await run.scope(
        async ({ steps }) => [await steps.b({}, { undo: 'undoB' }), await steps.c({}, { undo: 'undoC' })],
        FINAL,
      );
      await run.steps.d();
    }),
  },
  YAML: file(`do: [ ${undone('a')}, part: { final: true, do: [ ${undone('b')}, ${undone('c')} ] }, d: { call: d } ]`),
};

describe.each(Object.keys(IN_BOTH))('a final part in %s', (language) => {
  const workflows = [IN_BOTH[language]];

  test.each([
    ['stands when the run fails later', { d: [permanent()] }, 'a b c d undoA'],
    ['is undone when it fails midway', { c: [permanent()] }, 'a b c undoB undoA'],
  ])('%s', async (_, replies, expected) => {
    const { order, status } = await play(workflows, { replies: { ...STEPS, ...replies } });
    expect([status, order().join(' ')]).toEqual(['faulted', expected]);
  });

  test('is undone when a cancel comes before its last step succeeds', async () => {
    const { start, called, order } = await setUp({ workflows, replies: { ...STEPS, c: [succeedsLate] } });
    const run = await start();
    await called('c');
    await run.cancel();
    await run.carryOn();
    expect(order().join(' ')).toBe('a b c undoC undoB undoA');
  });

  test('keeps its keys through a redrive, and stands although the second pass fails midway', async () => {
    const world = await play(workflows, { replies: { ...STEPS, c: [null, permanent()], d: [permanent()] } });
    await world.run.redrive();
    await world.run.carryOn();
    expect(world.order().join(' ')).toBe('a b c d undoA a b c undoA');
    expect([effects(world, 'a'), effects(world, 'b')]).toEqual([2, 1]);
  });
});

describe('a final scope', () => {
  test('drops only its own undos, and not those of a call beside it', async () => {
    const { order } = await playCode(async (run) => {
      const part = run.scope(async (run) => [await run.steps.a({}, { undo: 'undoA' }), await run.sleep('1h')], FINAL);
      await run.sleep('1m');
      await Promise.all([run.steps.b({}, { undo: 'undoB' }), part]);
      throw new Failure({ type: 'Stop' });
    });
    expect(order()).toEqual(['a', 'b', 'undoB']);
  });

  test('leaves an unknown outcome that it went on without to an operator, whose answer still runs the undo', async () => {
    const body = async (run) => {
      const early = { ...ONCE, undo: { step: 'undoA', after: 'attempt' } };
      await run.scope((run) => run.steps.a({}, early).catch(() => {}), FINAL);
      await run.steps.d();
    };
    const { run, incidents, order } = await playCode(body, { a: [unavailable()], d: [permanent()] });
    expect([incidents, order()]).toMatchObject([[{ kind: 'unknown-outcome', task: 'a' }], ['a', 'd']]);
    await run.resolve({ as: 'succeeded' });
    await run.carryOn();
    expect(order()).toEqual(['a', 'd', 'undoA']);
  });

  test('keeps another run from undoing an effect under the same business key', async () => {
    const world = await startCode(async (run, { isSecond }) => {
      const charge = (run) => run.steps.a({}, { undo: 'undoA', idempotency: { key: 'order-1' } });
      await run.scope(charge, { final: !isSecond });
      throw new Failure({ type: 'Stop' });
    });
    await world.end();
    await (await world.start({ isSecond: true })).carryOn();
    expect([world.order(), effects(world, 'a')]).toEqual([['a', 'a'], 1]);
  });

  test('stands in a forced cancel after a redrive that has not come back to its end', async () => {
    let isBroken = false;
    const body = async (run) => {
      await run.steps.a({}, { undo: 'undoA' });
      await run.scope(async ({ steps }) => {
        await steps.b({}, { undo: 'undoB' });
        if (isBroken) throw new TypeError('a bug');
      }, FINAL);
      await run.steps.d();
    };
    const { run, order } = await playCode(body, { d: [permanent()] });
    isBroken = true;
    await run.redrive();
    await run.carryOn();
    await run.cancel({ force: true });
    await run.carryOn();
    expect([(await run.show()).status, order().join(' ')]).toEqual(['cancelled', 'a b d undoA a b undoA']);
  });
});

describe('a final task', () => {
  const part = `part: { final: true, do: [ ${undone('b')}, c: { call: c } ] }`;
  const replies = { ...STEPS, c: [null, permanent()], d: [throttled()] };
  const TWICE = 'retry: { limit: { attempt: { count: 1 } } }';

  test('stands when a retry of its try fails inside it', async () => {
    const { order } = await play([file(`do: [ all: { try: [ ${part}, d: { call: d } ], catch: { ${TWICE} } } ]`)], {
      replies,
    });
    expect(order().join(' ')).toBe('b c d b c');
  });

  test('stands when a second run of its child fails inside it', async () => {
    const parent = file(`do: [ sub: { run: { workflow: { name: child } }, ${TWICE} } ]`);
    const world = await play([parent, file(`do: [ ${part}, d: { call: d } ]`, { name: 'child' })], { replies });
    expect([world.order().join(' '), effects(world, 'b')]).toEqual(['b c d b c', 1]);
  });

  test('drops its undos from stored segments, and keeps the older ones there', async () => {
    const loop = `loop: { final: true, for: { in: '\${ [range(1000)] }' }, do: [ ${undone('b')} ] }`;
    const { order } = await play([file(`do: [ ${undone('a')}, ${loop}, d: { call: d } ]`)], {
      replies: { ...STEPS, d: [permanent()] },
    });
    expect(order().slice(1000)).toEqual(['b', 'd', 'undoA']);
  });

  test('hands no undo to the parent when it ends its run', async () => {
    const child = file(`do: [ part: { final: true, do: [ ${undone('b')}, stop: { set: {}, then: end } ] } ]`, {
      name: 'child',
    });
    const parent = file('do: [ sub: { run: { workflow: { name: child } } }, d: { call: d } ]');
    expect((await play([parent, child], { replies })).order()).toEqual(['b', 'd']);
  });
});

describe('a step with `undo: false`', () => {
  const mail = (options) => ({ main: workflow((run) => run.steps.a({}, { ...ONCE, ...options })) });
  const defined = {
    a: defineStep({ undo: false }, () => Promise.reject(unavailable())),
    undoA() {},
  };

  test.each([
    ['on its call', mail({ undo: false }), {}, []],
    ['on its task', file('do: [ a: { call: a, undo: false } ]'), {}, []],
    [
      'on the call of its function',
      file('use: { functions: { f: { call: a } } }\ndo: [ x: { call: f, undo: false } ]'),
      {},
      [],
    ],
    ['on its definition', mail(), { steps: defined }, []],
    ['unless the call has an undo', mail({ undo: 'undoA' }), { steps: defined }, ['unknown-outcome']],
    ['unless the task has an undo', file(`do: [ ${undone('a')} ]`), { steps: defined }, ['unknown-outcome']],
    ['unless it is the point of no return', mail({ commit: true }), { steps: defined }, ['unknown-outcome']],
  ])('opens no incident: %s', async (_, source, options, expected) => {
    const { incidents, attempts } = await play([source], { replies: { a: [unavailable()] }, ...options });
    expect([attempts.length, incidents.map(({ kind }) => kind)]).toEqual([1, expected]);
  });

  test("is retried past its key's window", async () => {
    const body = (run) => run.steps.a({}, { undo: false, retry: { delay: '2d' } });
    expect((await playCode(body, { a: [unavailable(), 'sent'] })).output).toBe('sent');
  });

  test('opens no incident when a forced cancel finds its attempt unfinished', async () => {
    const world = await startCode((run) => run.steps.a({}, { undo: false }), { a: [hang] });
    await world.called('a');
    await world.deploy((run) => run.steps.b());
    await world.run().cancel({ force: true });
    expect(await world.end()).toMatchObject({ status: 'cancelled', incidents: [] });
  });

  test('is refused where it would mean nothing', async () => {
    await expect(play([file('do: [ x: { do: [], undo: false } ]')])).rejects.toThrow('is for a step');
    expect(() => defineStep({ undo: 'refund' }, () => {})).toThrow('can only be false');
  });
});
