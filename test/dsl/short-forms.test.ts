import { expect, test } from 'vitest';
import { play } from '../support/engine.ts';
import { permanent, throttled } from '../support/steps.ts';
import { BOOM, diagnose, playTasks, standard, workflowOf } from './support.ts';

const WORLD = { input: { n: 1 }, replies: { a: [{ v: 2 }], no: [throttled()] } };
const ACCUMULATE = { ...WORLD, metadata: { dataFlow: 'accumulate' } };

test.each([
  ['set merges', 's: { set: { m: 2 } }', { m: 2 }],
  ['a call adds its output, after as', 'x: { call: a, output: { as: .v } }', { x: { output: 2 } }],
  ['input.from loses nothing', 'x: { call: a, input: { from: .n } }', { x: { output: { v: 2 } } }],
  ['a wait adds nothing', 'w: { wait: 1s, input: { from: .n } }', {}],
  ["a lone task takes its try's name", 't: { try: { call: a }, catch: {} }', { t: { output: { v: 2 } } }],
  [
    'a loop adds what its passes do',
    "f: { for: { in: [1, 2] }, do: [ s: { set: { sum: '${ .sum + $item }' } } ] }",
    { sum: 3 },
  ],
  [
    'a fork adds its branches',
    'f: { fork: { branches: [ s: { set: { m: 2 } } ] } }',
    { f: { output: [{ n: 1, m: 2 }] } },
  ],
  ['an error with no as is not added', `t: { try: [ ${BOOM} ], catch: {} }`, {}],
  [
    'as keeps an error, and handles it after retries',
    't: { try: { call: no }, catch: { as: e, retry: { limit: { attempt: { count: 1 } } } } }',
    { e: { type: 'Throttled', status: 429, instance: '/do/0/t/try/0/t' } },
  ],
  [
    'catch.export sees the error',
    [
      `t: { try: [ ${BOOM} ], catch: { as: e, export: { as: '[.e.type, $output.n]' } } }`,
      "s: { set: { e: '${ $context }' } }",
    ],
    { e: ['Boom', 1] },
  ],
])('when data accumulates, %s', async (_, tasks, added) => {
  expect((await playTasks(tasks, ACCUMULATE)).output).toEqual({ n: 1, ...added });
});

test('when data accumulates, an undo with no output can wait and switch', async () => {
  const undo =
    "{ after: attempt, do: [ w: { wait: 1s }, s: { switch: [ c: { when: 'false', then: end } ] }, a: { call: a } ] }";
  const { order, incidents } = await playTasks(`no: { call: no, undo: ${undo} }`, ACCUMULATE);
  expect([order(), incidents]).toEqual([['no', 'a'], []]);
});

test("data that accumulates is a map, from the run's input on", async () => {
  expect((await playTasks('s: { set: {} }', { ...ACCUMULATE, input: [1] })).error.type).toBe(standard('validation'));
  expect((await playTasks("s: { set: '1' }", ACCUMULATE)).error.detail).toMatch(/must be a map/);
});

test('a map of tasks with no document accumulates, and is named after its file', async () => {
  const { workflow, output } = await play('input: { call: a }\nnext:\n  set:\n    v: ${ .input.output.v }', WORLD);
  expect([workflow, output.v]).toEqual(['0', 2]);
});

test.each([
  [[permanent('First')], 'first'],
  [[permanent()], 'second'],
  [[throttled(), throttled(), 'done'], 'done'],
  [[throttled(), permanent()], 'second'],
  [[permanent('Other', { status: 400 })], undefined],
])('of errors.one, the first match wins: %s', async (a, output) => {
  const handlers = `{ with: { type: First }, do: [ s: { set: '"first"' } ] }, { with: { status: 422 }, do: [ s: { set: '"second"' } ] }, { with: { status: 429 }, retry: {} }`;
  expect(
    (await playTasks(`t: { try: { call: a }, catch: { errors: { one: [ ${handlers} ] } } }`, { replies: { a } }))
      .output,
  ).toBe(output);
});

test.each([
  ['${ {a: .n} }', { a: 1 }],
  ['${ {\n      a: .n,\n  b: "}: #"\n    } } # a comment: ${', { a: 1, b: '}: #' }],
  ['${ "a #b" }', 'a #b'],
  ['${ "\\({a: 1} | .a): x" }', '1: x'],
  ['[${ .n }, { k: ${ [.n, 2] } }]', [1, { k: [1, 2] }]],
  ['|\n      kept: ${ as: text }', 'kept: ${ as: text }\n'],
])('unquoted, %j is read whole', async (written, value) => {
  const text = `s:\n  set:\n    other: \${ {b: 1} }\n    v: ${written}\n`;
  for (const ending of ['\n', '\r\n', '\r'])
    expect((await play(text.replaceAll('\n', ending), WORLD)).output.v).toEqual(value);
});

const warningsOn = (tasks, metadata) =>
  diagnose(workflowOf(tasks, { metadata })).filter(({ severity }) => severity === 'warning');

test.each([
  [['a: { call: a }', "b: { set: '${ .a.output }' }"], 4],
  [[`t: { try: [ ${BOOM} ], catch: { as: oops } }`, 'b: { if: .oops != null, set: {} }'], 4],
  [['t: { try: { call: a }, catch: {} }'], 3],
])('%j is ambiguous until dataFlow is set', (tasks, line) => {
  expect(warningsOn(tasks)).toMatchObject([{ line, message: expect.stringContaining('document.metadata.dataFlow') }]);
  expect([...warningsOn(tasks, { dataFlow: 'replace' }), ...warningsOn(tasks, { dataFlow: 'accumulate' })]).toEqual([]);
});

test("an ambiguous file runs with the standard's flow", async () => {
  expect((await playTasks('t: { try: { call: a }, catch: { errors: {} } }', { replies: { a: [1] } })).output).toBe(1);
});
