import { expect, test } from 'vitest';
import { hang, throttled } from '../support/steps.ts';
import { BOOM, playTasks, standard, succeeding, undoable } from './support.ts';

const STEPS = succeeding('a', 'b');
const UNDO = "undo: [ unb: { call: unb, with: '${ [., $undo.input, $undo.idempotencyKey] }' } ]";
const using = (functions, replies = {}) => ({
  more: `use: { functions: { ${functions} } }`,
  replies: { ...STEPS, ...replies },
});

test('a function runs on the evaluated with, and hides a step of its name', async () => {
  const { output, calls } = await playTasks(
    "x: { call: a, with: { n: '${ 1 + 1 }' }, output: { as: . + 1 } }",
    using('a: { set: .n * 10 }'),
  );
  expect([output, calls]).toEqual([21, []]);
});

test("steps inside take the call's retry", async () => {
  const { output } = await playTasks(
    'x: { call: f, retry: {} }',
    using('f: { do: [ a: { call: a } ] }', { a: [throttled(), 1] }),
  );
  expect(output).toBe(1);
});

test("the call's timeout covers the whole function", async () => {
  const { error } = await playTasks('x: { call: f, timeout: { after: 1m } }', using('f: { wait: 1h }'));
  expect(error).toMatchObject({ type: standard('timeout'), instance: '/do/0/x' });
});

test('each call has its own key', async () => {
  const { calls } = await playTasks(['x: { call: f }', 'y: { call: f }'], using('f: { call: a }'));
  expect(calls[0].key).not.toBe(calls[1].key);
});

test.each([
  ['a later error', 'f: { call: a }'],
  ["the function's own output", "f: { call: a, output: { as: 'error' } }"],
  ["an inner function's export", "f: { call: g }, g: { call: a, export: { as: 'error' } }"],
])("the call's undo runs after %s fails the run", async (_, functions) => {
  const { calls } = await playTasks([`x: { call: f, with: { n: 1 }, ${UNDO} }`, BOOM], using(functions));
  expect(calls[1]).toMatchObject({ step: 'unb', input: [{ id: 'a' }, { n: 1 }, calls[0].key] });
});

test.each([
  `f: { call: a, undo: [ una: { call: una } ] }`,
  `f: { call: a }, ${undoable('a').replace('call: a', 'call: b')}`,
])('the undos of a call and of %s both run', async (functions) => {
  const { order } = await playTasks([`x: { call: f, ${UNDO} }`, BOOM], using(functions));
  expect(order().slice(1)).toEqual(['unb', 'una']);
});

test("a commit stands although the function's output then fails", async () => {
  const { status, order } = await playTasks(
    [undoable('b'), 'x: { call: f, commit: true }'],
    using("f: { call: a, output: { as: 'error' } }"),
  );
  expect([status, order()]).toEqual(['blocked', ['b', 'a']]);
});

test('a step in a function that succeeds after its attempt timed out is undone', async () => {
  const late = (input, step) => hang(input, step).catch(() => 'done');
  const { calls, needsAttention } = await playTasks(
    `x: { call: f, with: { n: 1 }, timeout: { attempt: 20ms }, ${UNDO} }`,
    using('f: { call: a }', { a: [late] }),
  );
  expect([calls[1]?.input, needsAttention]).toEqual([['done', { n: 1 }, calls[0].key], false]);
});

test('end in a function ends the run', async () => {
  expect((await playTasks(['x: { call: f }', BOOM], using("f: { set: '1', then: end }"))).output).toBe(1);
});
