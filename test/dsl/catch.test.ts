import { expect, test } from 'vitest';
import { permanent } from '../support/steps.ts';
import { BOOM, playTasks, standard } from './support.ts';

const RAISE = `r: { raise: { error: { type: '${standard('timeout')}', status: 408, title: Late, detail: by far } } }`;

test.each([
  ['', true],
  [`errors: { with: { type: '${standard('timeout')}' } }`, true],
  ["errors: { with: { type: 'https://open-workflow-specification.org/spec/1.0.0/errors/timeout' } }", true],
  ["errors: { with: { type: 'https://serverlessworkflow.io/dsl/errors/types/timeout' } }", true],
  ["errors: { with: { type: 'https://open-workflow-specification.org/dsl/errors/types/timeout' } }", true],
  ["errors: { with: { type: 'https://example.com/errors/timeout' } }", false],
  ['errors: { with: { status: 408, title: Late, detail: by far, instance: /do/0/t/try/0/r } }', true],
  ['errors: { with: { status: 408, title: Early } }', false],
  ['when: .status == 408 and $error.status == 408', true],
  ['as: e, when: $e.status == 500', false],
  ['exceptWhen: .status == 408', false],
  ["errors: { with: { status: 500 } }, when: 'true'", false],
])('catch: { %s } catches: %s', async (clause, catches) => {
  const { status, error } = await playTasks(`t: { try: [ ${RAISE} ], catch: { ${clause} } }`);
  expect([status, error?.title]).toEqual(catches ? ['completed', undefined] : ['faulted', 'Late']);
});

test.each([
  ['', { n: 1 }],
  ["as: e, do: [ a: { set: '[., $e.type]' } ]", [{ n: 1 }, 'Boom']],
  ['do: [ a: { set: $error.instance, then: exit }, b: { set: {} } ]', '/do/0/t/try/1/boom'],
])('the output of catch: { %s }', async (clause, output) => {
  expect(
    (await playTasks(`t: { try: [ s: { set: { n: 2 } }, ${BOOM} ], catch: { ${clause} } }`, { input: { n: 1 } }))
      .output,
  ).toEqual(output);
});

test("a catch's then holds only on the handled path", async () => {
  const outputOf = async (body) =>
    (await playTasks([`t: { try: [ ${body} ], catch: { then: b } }`, "a: { set: '1', then: end }", "b: { set: '2' }"]))
      .output;
  expect([await outputOf(''), await outputOf(BOOM)]).toEqual([1, 2]);
});

test('a raise in a handler has the caught error as its cause', async () => {
  const { error } = await playTasks(`t: { try: [ a: { call: a } ], catch: { do: [ ${BOOM} ] } }`, {
    replies: { a: [permanent()] },
  });
  expect(error).toEqual({
    type: 'Boom',
    status: 400,
    instance: '/do/0/t/catch/do/0/boom',
    cause: { type: 'Refused', status: 422, retryable: false, instance: '/do/0/t/try/0/a' },
  });
});

test('rethrow passes the same error on after the handler', async () => {
  const { error, order } = await playTasks(
    `t: { try: [ ${BOOM} ], catch: { rethrow: true, do: [ a: { call: a } ] } }`,
    { replies: { a: [1] } },
  );
  expect([error, order()]).toEqual([{ type: 'Boom', status: 400, instance: '/do/0/t/try/0/boom' }, ['a']]);
});

test('a named error keeps its marks and its spelling of the type', async () => {
  const type = 'https://open-workflow-specification.org/dsl/errors/types/runtime';
  const more = `use: { errors: { e: { type: '${type}', status: 409, detail: '\${ .n }', retryable: false, retryAfter: 5s, benign: true, data: { n: '\${ .n }' } } } }`;
  const { error } = await playTasks('r: { raise: { error: e } }', { more, input: { n: 1 } });
  expect(error).toEqual({
    type,
    status: 409,
    detail: '1',
    instance: '/do/0/r',
    retryable: false,
    retryAfter: '5s',
    benign: true,
    data: { n: 1 },
  });
});

test.each([
  [standard('authorization'), 403],
  ['Other', 500],
])('a raised %s has status %i by default', async (type, status) => {
  expect((await playTasks(`r: { raise: { error: { type: '${type}' } } }`)).error).toMatchObject({ type, status });
});

test('what a step throws is a runtime error with its causes', async () => {
  const { error } = await playTasks('a: { call: a }', {
    replies: { a: [new Error('outer', { cause: new Error('inner') })] },
  });
  expect(error).toMatchObject({ type: standard('runtime'), status: 500, detail: 'outer', cause: { detail: 'inner' } });
});
