import { expect, test } from 'vitest';
import { setUp } from '../support/engine.ts';
import { held } from '../support/steps.ts';
import { playTasks, standard, succeeding, undoable, workflowOf } from './support.ts';

const of = (type, more = '') => `{ with: { type: ${type} }, ${more} }`;
const event = (type, data, more = {}) => ({ type, data, ...more });
const BY_ORDER = 'correlate: { order: { from: .order } }';

const CASES = [
  ['one', `one: ${of('a')}`, [event('b', 1), event('a', 2)], [2]],
  ['any', `any: [ ${of('a')}, ${of('b')} ]`, [event('c', 1), event('b', 2)], [2]],
  ['any of all events', 'any: []', [event('c', 1)], [1]],
  ['all', `all: [ ${of('a')}, ${of('b')} ]`, [event('b', 1), event('b', 2), event('a', 3)], [1, 3]],
  ['until', `any: [ ${of('a')} ], until: add > 2`, [event('a', 1), event('a', 2)], [1, 2]],
  ['until an event', `any: [], until: { one: ${of('z')} }`, [event('a', 1), event('b', 2), event('z', 3)], [1, 2]],
  [
    'until all of some events',
    `any: [ ${of('a')} ], until: { all: [ ${of('y')}, ${of('z')} ] }`,
    [event('z', 1), event('a', 2), event('y', 3)],
    [2],
  ],
  ['a binary payload', 'any: []', [event('a', undefined, { data_base64: 'AAE=' })], ['AAE=']],
  [
    'no duplicates',
    'any: [], until: length == 2',
    [event('a', 1, { id: 'x' }), event('a', 2, { id: 'x' }), event('a', 3, { id: 'x', source: '/other' })],
    [1, 3],
  ],
  ['a pattern', `one: ${of("'a\\.(b|c)'")}`, [event('a.bb', 1), event('a.c', 2)], [2]],
  ['a dot as a dot', `one: ${of('a.b')}`, [event('axb', 1), event('a.b', 2)], [2]],
  [
    'a test of the payload',
    "one: { with: { data: '${ .n > 1 }', type: a } }",
    [event('b', 'text'), event('a', { n: 1 }), event('a', { n: 2 })],
    [{ n: 2 }],
  ],
  [
    'part of the payload',
    "one: { with: { data: { order: '${ .order }' } } }",
    [event('a', { order: 1 }), event('a', { order: 7, n: 1 })],
    [{ order: 7, n: 1 }],
  ],
  [
    'an expected payload',
    `one: ${of('a', "correlate: { o: { from: .order, expect: '${ .order }' } }")}`,
    [event('a', { order: 1 }), event('a', { order: 7 })],
    [{ order: 7 }],
  ],
  [
    'an expected attribute',
    `one: ${of('a', 'correlate: { o: { from: .subject, expect: x } }')}`,
    [event('a', { subject: 'x' }, { subject: 'y' }), event('a', 2, { subject: 'x' })],
    [2],
  ],
  [
    'events that agree',
    `all: [ ${of('a', BY_ORDER)}, ${of('b', BY_ORDER)} ]`,
    [event('a', { order: 1 }), event('b', { order: 2 }), event('b', { order: 1 })],
    [{ order: 1 }, { order: 1 }],
  ],
];

test.each(CASES)('listen to %s, sent early', async (_, to, events, output) => {
  const a = held();
  const workflows = workflowOf(['a: { call: a, output: { as: $input } }', `l: { listen: { to: { ${to} } } }`]);
  const run = await (await setUp({ workflows, replies: { a: [a] } })).start({ order: 7 });
  for (const one of events) await run.send(one);
  a.release();
  expect(await run.result()).toEqual(output);
});

test.each(CASES)('listen to %s, with a restart after the first', async (_, to, [first, ...rest], output) => {
  const world = await setUp({ workflows: workflowOf(`l: { listen: { to: { ${to} } } }`) });
  const started = await world.start({ order: 7 });
  await started.send(first);
  const run = (await world.reopen()).run(started.id);
  for (const one of rest) await run.send(one);
  await run.carryOn();
  expect(await run.result()).toEqual(output);
});

test('read: envelope gives the whole event', async () => {
  const run = await (
    await setUp({ workflows: workflowOf('l: { listen: { to: { any: [] }, read: envelope } }') })
  ).start();
  await run.send(event('a', 1, { id: 'x' }));
  expect(await run.result()).toMatchObject([{ type: 'a', id: 'x', data: 1 }]);
});

test('a listen with a deadline times out', async () => {
  expect((await playTasks('l: { listen: { to: { any: [] } }, timeout: { after: 3d } }')).error.type).toBe(
    standard('timeout'),
  );
});

test('emit gives a whole CloudEvent, with its key as the id', async () => {
  const { output } = await playTasks(
    "e: { emit: { event: { with: { type: a, data: '${ $task.idempotencyKey }' } } } }",
  );
  expect(output).toEqual({
    specversion: '1.0',
    type: 'a',
    source: '/tests/test/1.0.0',
    id: output.data,
    data: expect.any(String),
    time: expect.any(String),
  });
});

const each = async (foreach, to = 'any: [], until: length == 2', options = {}) => {
  const world = await setUp({
    workflows: workflowOf(`l: { listen: { to: { ${to} } }, foreach: ${foreach} }`, options),
  });
  const run = await world.start({ kept: true });
  for (const data of [1, 2]) await run.send(event('a', data));
  return run.result();
};

test('foreach leaves the events as they are, unless it has output.as', async () => {
  const double = "do: [ d: { set: { n: '${ . * 2 }' } } ]";
  expect(await each(`{ ${double} }`)).toEqual([1, 2]);
  expect(await each(`{ item: e, at: i, ${double}, output: { as: '.n + $e + $i' } }`)).toEqual([3, 7]);
});

test('until sees what foreach has exported', async () => {
  expect(await each("{ export: { as: '{ last: $item }' } }", 'any: [], until: $context.last == 2')).toEqual([1, 2]);
});

test('where data accumulates, each pass of foreach starts from the data', async () => {
  const options = { metadata: { dataFlow: 'accumulate' } };
  expect(await each("{ output: { as: '[.kept, $item]' } }", undefined, options)).toMatchObject({
    l: {
      output: [
        [true, 1],
        [true, 2],
      ],
    },
  });
});

test('a failure in foreach is caught around the listen, after the passes so far are undone', async () => {
  const pass = `[ ${undoable('hold')}, boom: { if: $index == 1, raise: { error: { type: Boom, status: 400 } } } ]`;
  const listen = `l: { listen: { to: { any: [], until: 'false' } }, foreach: { do: ${pass} } }`;
  const workflows = workflowOf(`t: { try: [ ${listen} ], catch: { do: [ s: { set: '\${ $error.instance }' } ] } }`);
  const world = await setUp({ workflows, replies: succeeding('hold') });
  const run = await world.start();
  for (const data of [1, 2]) await run.send(event('a', data));
  expect(await run.result()).toBe('/do/0/t/try/0/l/foreach/do/1/boom');
  expect(world.order()).toEqual(['hold', 'hold', 'unhold', 'unhold']);
});

test.each([
  ["listen: { to: { one: { with: { type: a }, correlate: { o: { from: .o, expect: '${ error }' } } } } }"],
  ["emit: { event: { with: { type: '${ 1 }' } } }"],
])('the expression error of %s is caught', async (task) => {
  const { output } = await playTasks(
    `t: { try: [ x: { ${task} } ], catch: { do: [ s: { set: '\${ $error.type }' } ] } }`,
  );
  expect(output).toBe(standard('expression'));
});
