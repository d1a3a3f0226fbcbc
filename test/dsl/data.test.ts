import { expect, test } from 'vitest';
import { playTasks, standard } from './support.ts';

const NEEDS_N = '{ document: { type: object, required: [n] } }';

test.each([
  ['set replaces the data', 'a: { set: { b: 1 } }', { b: 1 }],
  ['templates nest', "a: { set: { l: ['${ .n }', { m: '${ .n + 1 }' }, .n] } }", { l: [1, { m: 2 }, '.n'] }],
  [
    'text around an expression keeps it text',
    "a: { set: { t: 'n ${ .n }', u: '${ .n } ${ .n }', v: '${ .n } of {x}' } }",
    { t: 'n ${ .n }', u: '${ .n } ${ .n }', v: '${ .n } of {x}' },
  ],
  [
    'data is never evaluated',
    [`a: { set: { t: '\${ "$" + "{ 1 }" }' } }`, "b: { set: { u: '${ .t }' } }"],
    { u: '${ 1 }' },
  ],
  ['no result is null', "a: { set: { t: '${ empty }' } }", { t: null }],
  ['if sees the raw input', 'a: { if: .n == 1, input: { from: .n }, set: . + 1 }', 2],
  [
    'from and as may be templates',
    "a: { input: { from: { m: '${ .n }' } }, set: .m, output: { as: { k: '${ . }' } } }",
    { k: 1 },
  ],
  ['$context starts empty', 'a: { set: $context }', {}],
  [
    'export replaces $context, not the data',
    [
      'a: { set: .n, export: { as: "{ x: . }" } }',
      'b: { set: ., export: { as: "{ y: $context.x }" } }',
      'c: { set: "[., $context]" }',
    ],
    [1, { y: 1 }],
  ],
  [
    'raw and transformed values',
    [
      "a: { input: { from: .n }, set: . + 1, output: { as: . + 1 }, export: { as: '[$task.input, $input, $task.output, $output]' } }",
      'b: { set: $context }',
    ],
    [{ n: 1 }, 1, 2, 3],
  ],
  [
    '$task',
    "o: { do: [ a/b: { set: '[$task.name, $task.reference, ($task.definition | keys)]' } ] }",
    ['a/b', '/do/0/o/do/0/a~1b', ['set']],
  ],
  [
    '$workflow and $runtime',
    "a: { set: '[$workflow.input, $workflow.definition.document.name, $runtime.name]' }",
    [{ n: 1 }, 'test', 'Unwind'],
  ],
  ['the host is hidden', "a: { set: '[env, $ENV, $secrets, $authorization]' }", [{}, {}, {}, null]],
  [
    'branches export in turn',
    [
      "f: { fork: { branches: [ a: { wait: 2s, export: { as: '$context | .l += [1]' } }, b: { wait: 1s, export: { as: '$context | .l += [2]' } } ] } }",
      'c: { set: $context.l }',
    ],
    [2, 1],
  ],
])('%s', async (_, tasks, output) => {
  expect((await playTasks(tasks, { input: { n: 1 } })).output).toEqual(output);
});

test('the run and its times', async () => {
  const { output, id, startedAt } = await playTasks([
    'w: { wait: 1h }',
    "a: { set: '[$workflow.id, $workflow.startedAt, $task.startedAt.epoch.milliseconds / 1000 == now]' }",
  ]);
  const milliseconds = Date.parse(startedAt);
  expect(output).toEqual([
    id,
    { iso8601: startedAt, epoch: { seconds: Math.floor(milliseconds / 1000), milliseconds } },
    true,
  ]);
});

test("the workflow's input and output are transformed, after end too", async () => {
  const more = "input: { from: .n }\noutput: { as: '[., $workflow.input]' }";
  expect((await playTasks('a: { set: . + 1, then: end }', { more, input: { n: 1 } })).output).toEqual([2, { n: 1 }]);
});

test.each([
  ["a task's input, before from", `a: { input: { schema: ${NEEDS_N}, from: '{n: 1}' }, set: . }`, '', '/do/0/a'],
  ["a task's output, after as", `a: { set: { n: 1 }, output: { schema: ${NEEDS_N}, as: '{}' } }`, '', '/do/0/a'],
  ['an export', `a: { set: { n: 1 }, export: { schema: ${NEEDS_N}, as: '{}' } }`, '', '/do/0/a'],
  ["the workflow's input", 'a: { set: { n: 1 } }', `input: { schema: ${NEEDS_N} }`, '/'],
  ["the workflow's output", 'a: { set: {} }', `output: { schema: ${NEEDS_N} }`, '/'],
])('a schema checks %s', async (_, task, more, instance) => {
  const { error } = await playTasks(task, { more });
  expect(error).toMatchObject({
    type: standard('validation'),
    status: 400,
    instance,
    detail: expect.stringContaining("'n'"),
  });
});

test.each([
  ['{ format: email }', 'a@example.com', 'nobody'],
  ['{ prefixItems: [ { type: number } ] }', [1], ['x']],
  ["{ $schema: 'http://json-schema.org/draft-07/schema#', items: [ { type: number } ] }", [1], ['x']],
  ['{ required: [constructor] }', { constructor: 1 }, {}],
])('the schema %s', async (schema, good, bad) => {
  const statusFor = async (input) =>
    (await playTasks('a: { set: . }', { more: `input: { schema: { document: ${schema} } }`, input })).status;
  expect([await statusFor(good), await statusFor(bad)]).toEqual(['completed', 'faulted']);
});

test.each([
  ['1 + "a"', /cannot be added, in \$\{ 1 \+ "a" \}/],
  ['1, 2', /gave 2 results/],
  ['try last(repeat(1))', /steps/],
])('%s is an expression error', async (source, detail) => {
  const { error } = await playTasks(`a: { set: '${source}' }`);
  expect(error).toMatchObject({
    type: standard('expression'),
    status: 400,
    instance: '/do/0/a',
    detail: expect.stringMatching(detail),
  });
});

test.each([
  ['a: { call: a }', {}],
  ["a: { call: a, with: { m: '${ .n }' } }", { m: 1 }],
  ["a: { call: a, with: '${ [.n] }' }", [1]],
])('the input of %s is its with alone', async (task, input) => {
  expect((await playTasks(task, { input: { n: 1 }, replies: { a: [1] } })).calls[0].input).toEqual(input);
});

test('an input past the limit never reaches the step', async () => {
  const { error, calls } = await playTasks(`a: { call: a, with: { t: '\${ "x" * 2000001 }' }, retry: {} }`, {
    replies: { a: [1] },
  });
  expect(error).toMatchObject({ status: 413, retryable: false, instance: '/do/0/a' });
  expect(calls).toEqual([]);
});
