import { expect, test } from 'vitest';
import { setUp } from '../support/engine.ts';
import { held, permanent, throttled, unavailable } from '../support/steps.ts';
import { BOOM, gaps, playTasks, succeeding, undoable, workflowOf } from './support.ts';

const A = undoable('a');
const COMMIT = 'b: { call: b, commit: true }';
const STEPS = succeeding('a', 'b', 'c');

test.each([
  ['an error', [COMMIT, BOOM], {}, '', 'past-commit'],
  ['a deadline', [COMMIT, 'w: { wait: 1h }'], {}, 'timeout: { after: 1m }', 'past-commit'],
  ['its own failed output', ["b: { call: b, commit: true, output: { as: 'error' } }"], {}, '', 'past-commit'],
  ['its own unknown outcome', [COMMIT], { b: [unavailable()] }, '', 'unknown-outcome'],
])('at or past a commit, %s blocks and undoes nothing', async (_, tasks, replies, more, kind) => {
  const view = await playTasks([A, ...tasks], { more, replies: { ...STEPS, ...replies } });
  expect(view).toMatchObject({ status: 'blocked', incidents: [{ kind }] });
  expect(view.order()).toEqual(['a', 'b']);
});

test('a commit that is refused undoes as usual', async () => {
  const { status, order } = await playTasks([A, COMMIT], { replies: { ...STEPS, b: [permanent()] } });
  expect([status, order()]).toEqual(['faulted', ['a', 'b', 'una']]);
});

test('past a commit a catch still works, and undoes only what came later', async () => {
  const { status, order } = await playTasks(`t: { try: [ ${A}, ${COMMIT}, ${undoable('c')}, ${BOOM} ], catch: {} }`, {
    replies: STEPS,
  });
  expect([status, order()]).toEqual(['completed', ['a', 'b', 'c', 'unc']]);
});

test('past a commit a cancel is refused', async () => {
  const c = held();
  const world = await setUp({ workflows: workflowOf([A, COMMIT, 'c: { call: c }']), replies: { ...STEPS, c: [c] } });
  const run = await world.start();
  await world.called('c');
  await expect(run.cancel()).rejects.toThrow('point of no return');
  c.release();
  expect(await run.carryOn()).toBe('completed');
});

test.each([
  [unavailable(), 600],
  [permanent(), 0],
])('after %s, settle waits %i s', async (reply, seconds) => {
  const { attempts } = await playTasks(
    'a: { call: a, undo: { after: attempt, settle: 10m, do: [ una: { call: una } ] } }',
    { replies: { ...STEPS, a: [reply] } },
  );
  expect(gaps(attempts)).toEqual([seconds]);
});

test('onFailure: block holds the other undos and the handler', async () => {
  const { status, order, run } = await playTasks(
    `t: { try: [ ${A}, b: { call: b, undo: { onFailure: block, do: [ unb: { call: unb } ] } }, ${BOOM} ], catch: { do: [ c: { call: c } ] } }`,
    { replies: { ...STEPS, unb: [permanent(), {}] } },
  );
  expect([status, order()]).toEqual(['blocked', ['a', 'b', 'unb']]);
  await run.retry();
  await run.result();
  expect(order().slice(3)).toEqual(['unb', 'una', 'c']);
});

test.each([
  [unavailable(), 'blocked', 1],
  [throttled(), 'completed', 2],
])('past its window, a step that met %s is %s', async (reply, ending, count) => {
  const { status, calls } = await playTasks('a: { call: a, idempotency: { window: 1h }, retry: { delay: 2h } }', {
    replies: { a: [reply, 1] },
  });
  expect([status, calls.length]).toEqual([ending, count]);
});

test('a redrive restarts at the earliest step undone, with a new key', async () => {
  const { run, order, callsOf } = await playTasks(['c: { call: c }', A, 'b: { call: b }'], {
    replies: { ...STEPS, b: [permanent(), 1] },
  });
  await run.redrive();
  expect([await run.result(), order().join(' ')]).toEqual([1, 'c a b una a b']);
  expect(callsOf('a')[1].key).not.toBe(callsOf('a')[0].key);
});

const BUG = "bug: { set: '1 + {}' }";
const onBug = { metadata: { onBug: 'block' }, replies: STEPS };

test.each([
  ['an expression error', [BUG], '', 'blocked'],
  [
    'one that a filter lets by',
    [`t: { try: [ ${BUG} ], catch: { errors: { with: { status: 503 } } } }`],
    '',
    'blocked',
  ],
  ['one that a condition lets by', [`t: { try: [ ${BUG} ], catch: { when: 'false' } }`], '', 'blocked'],
  ["one in the workflow's output", [], "output: { as: '1 + {}' }", 'blocked'],
  ['one that is caught', [`t: { try: [ ${BUG} ], catch: {} }`], '', 'completed'],
  ['any other error', [BOOM], '', 'faulted'],
])('with onBug: block, %s', async (_, tasks, more, ending) => {
  const { status, order } = await playTasks([A, ...tasks], { ...onBug, more });
  expect([status, order()]).toEqual([ending, ending === 'faulted' ? ['a', 'una'] : ['a']]);
});

test('a blocked run moves to a corrected file, and repeats no step', async () => {
  const { run, folder, order } = await playTasks([A, BUG], onBug);
  await run.move(folder.write('fixed.yaml', workflowOf([A, "bug: { set: '1 + 1' }"], { metadata: onBug.metadata })));
  expect([await run.result(), order()]).toEqual([2, ['a']]);
});
