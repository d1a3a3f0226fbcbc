import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { failureOf } from '../hosts/contract/shared.ts';
import { play, setUp } from '../support/engine.ts';
import { hang, permanent } from '../support/steps.ts';
import { diagnose, playTasks, standard, workflowOf } from './support.ts';

const range = (count) => Array.from({ length: count }, (_, index) => index);
const loop = (count, concurrency, tasks, more = '') =>
  `each: { for: { in: '\${ [range(${count})] }', concurrency: ${concurrency} }, do: [ ${tasks} ], ${more} }`;
const call = (name, more = '') => `${name}: { call: ${name}, with: { n: '\${ $item }' }, ${more} }`;
const HOLD = call('hold', `undo: [ ${call('free')} ]`);
const inOrder = (calls) =>
  [...new Map(calls.map(({ key, input }) => [key, input.n])).values()].sort((one, other) => one - other);

/** The loop's frame at each restart that fell inside it. */
function restartsIn(db) {
  const reader = new Sqlite(db, { readonly: true });
  const entries = reader.prepare('SELECT entries FROM journal').pluck().all().flatMap(JSON.parse);
  reader.close();
  return entries.flatMap(({ t, state }) => (t === 'start' && state?.program?.inner.at.frame.inner) || []);
}

test('10,000 items restart their history, outlive their engine, and are all undone', async () => {
  let hung = false;
  const world = await setUp({
    workflows: workflowOf([loop(10_000, 100, HOLD), "last: { call: last, with: { all: '${ . }' } }"]),
    replies: {
      hold: [({ n }, step) => (n === 5500 && !hung ? ((hung = true), hang(null, step)) : n)],
      free: [],
      last: [permanent()],
    },
  });
  const { id } = await world.start();
  await expect.poll(() => hung).toBe(true);
  expect(await failureOf((await world.reopen()).run(id))).toMatchObject({ type: 'Refused' });
  expect(world.callsOf('last')[0].input.all).toEqual(range(10_000));
  expect(inOrder(world.callsOf('hold'))).toEqual(range(10_000));
  expect(inOrder(world.callsOf('free'))).toEqual(range(10_000));
  expect(world.callsOf('free')).toHaveLength(10_000);
  expect(restartsIn(world.db).length).toBeGreaterThan(1);
});

test('long passes restart half way, and each then undoes its own part of the stored undos', async () => {
  const inner = `many: { for: { each: k, in: '\${ [range(400)] }' }, do: [ ${HOLD} ] }`;
  const body = `all: { try: [ ${inner}, boom: { raise: { error: { type: Boom } } } ], catch: { do: [ ${call('after')} ] } }`;
  const { status, calls, db } = await playTasks(loop(4, 4, body), { replies: { hold: [], free: [], after: [] } });
  expect(status).toBe('completed');
  expect(restartsIn(db).map(({ open }) => Object.keys(open))).toContainEqual(['0', '1', '2', '3']);
  for (const n of range(4)) {
    const steps = calls.filter(({ input }) => input.n === n).map(({ step }) => step);
    expect(steps).toEqual([...Array(400).fill('hold'), ...Array(400).fill('free'), 'after']);
  }
});

test('a pass that sleeps keeps its deadline over a restart, and holds no other back', async () => {
  const tasks = `nap: { if: $item == 0, wait: 1d }, when: { set: '\${ now - $workflow.startedAt.epoch.seconds }' }`;
  const { output, db } = await playTasks(loop(5000, 10, tasks));
  expect(restartsIn(db)[0].open).toHaveProperty('0');
  expect([Math.floor(output[0] / 600), Math.max(...output.slice(1)) < 600]).toEqual([144, true]);
});

test('a pass that cannot be brought to rest delays the others, but does not stop them', async () => {
  const tasks = `hear: { if: $item == 0, listen: { to: { any: [] } } }, last: { if: $item == 1499, call: last }`;
  const world = await setUp({ workflows: workflowOf(loop(1500, 10, tasks)), replies: { last: [] } });
  const run = await world.start({}, { virtualTime: true });
  await world.called('last');
  await run.send({ type: 'go', data: 7 });
  expect((await run.result())[0]).toEqual([7]);
});

test('a redrive runs the undone passes again, under new keys', async () => {
  const replies = { hold: [0, 1, permanent(), ({ n }) => n], free: [] };
  const { run, callsOf } = await playTasks(loop(4, 2, HOLD), { replies });
  const undone = inOrder(callsOf('free'));
  await run.redrive();
  expect(await run.result()).toEqual(range(4));
  expect([undone.length > 1, inOrder(callsOf('hold'))]).toEqual([true, [...undone, ...range(4)].sort()]);
});

test('`while` stops further passes, and an empty list gives an empty one', async () => {
  const double = "double: { set: '${ $item * 2 }' }";
  expect((await playTasks(loop(9, 2, double, 'while: $item < 3'))).output).toEqual([0, 2, 4]);
  expect((await playTasks(loop(0, 2, double))).output).toEqual([]);
});

test('`end` undoes the passes that it stopped, and not those that were over', async () => {
  const tasks = `${HOLD}, nap: { wait: '\${ ["1s", "2s", "1h"][$item] }' }, stop: { if: $item == 1, set: { by: 1 }, then: end }`;
  const { output, callsOf } = await playTasks(loop(3, 3, tasks), { replies: { hold: [], free: [] } });
  expect([output, inOrder(callsOf('free'))]).toEqual([{ by: 1 }, [2]]);
});

test('loops nest, also inside a fork', async () => {
  const inner = "in: { for: { each: k, in: [1, 2], concurrency: 2 }, do: [ sum: { set: '${ $item + $k }' } ] }";
  const { output } = await playTasks(`both: { fork: { branches: [ ${loop(2, 2, inner)} ] } }`);
  expect(output.flat(2)).toEqual([1, 2, 2, 3]);
  expect((await playTasks(loop(700, 20, inner))).output[699]).toEqual([700, 701]);
});

test('where data accumulates, each result is what its pass added', async () => {
  const { output } = await play(loop(2, 2, call('hold')), { input: { big: [1] }, replies: { hold: [({ n }) => n] } });
  expect(output).toEqual({ big: [1], each: { output: [{ hold: { output: 0 } }, { hold: { output: 1 } }] } });
});

test('the width may be computed, and must be from 1 to 1,000', async () => {
  const computed = loop(2, "'${ .width }'", '');
  expect((await playTasks(computed, { input: { width: 2 } })).output).toHaveLength(2);
  expect((await playTasks(computed, { input: { width: 0 } })).error.type).toBe(standard('expression'));
  expect([0, 1001, 'many'].map((width) => diagnose(workflowOf(loop(2, width, '')))[0].message)).toEqual([
    '`concurrency` must be at least 1',
    '`concurrency` must be at most 1000',
    '`concurrency`: text here must be a ${ } expression',
  ]);
});
