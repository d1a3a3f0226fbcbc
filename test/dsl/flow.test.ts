import { expect, test } from 'vitest';
import { setUp } from '../support/engine.ts';
import { hang, permanent } from '../support/steps.ts';
import { BOOM, playTasks, standard, workflowOf } from './support.ts';

/** Adds its name to the list that is the data. */
const mark = (name, more = '') => `${name}: { set: '\${ . + ["${name}"] }', ${more} }`;

test.each([
  ['tasks run in order', [mark('a'), mark('b')], ['a', 'b']],
  ['an empty list gives its input', ['none: { do: [] }'], []],
  ['then skips ahead', [mark('a', 'then: c'), mark('b'), mark('c')], ['a', 'c']],
  ['then goes back', [mark('a'), 'again: { switch: [ more: { when: length < 3, then: a } ] }'], ['a', 'a', 'a']],
  ['a skipped task does not follow its then', [mark('a', "if: 'false', then: end"), mark('b')], ['b']],
  ['only false and null skip', [mark('a', "if: '0'"), mark('b', "if: 'null'"), mark('c', 'if: empty')], ['a']],
  ['exit leaves one list', [`in: { do: [ ${mark('a', 'then: exit')}, ${mark('b')} ] }`, mark('c')], ['a', 'c']],
  ['exit at the top completes the run', [mark('a', 'then: exit'), mark('b')], ['a']],
  [
    'exit ends one pass',
    [`each: { for: { in: [1, 2] }, do: [ ${mark('a', 'then: exit')}, ${mark('b')} ] }`],
    ['a', 'a'],
  ],
  ['exit ends a try body', [`t: { try: [ ${mark('a', 'then: exit')}, ${BOOM} ], catch: {} }`, mark('b')], ['a', 'b']],
  ['end leaves every list', [`each: { for: { in: [1, 2] }, do: [ ${mark('a', 'then: end')} ] }`, mark('b')], ['a']],
  ['end is not caught', [`t: { try: [ ${mark('a', 'then: end')} ], catch: { do: [ ${mark('b')} ] } }`], ['a']],
  [
    'the first true case wins',
    ["s: { switch: [ x: { when: 'true', then: b }, y: { when: 'true', then: a } ] }", mark('a'), mark('b')],
    ['b'],
  ],
  [
    'the default case comes last',
    ["s: { switch: [ x: { then: a }, y: { when: 'true', then: b } ] }", mark('a'), mark('b')],
    ['b'],
  ],
  [
    "with no case, the task's then holds",
    ["s: { switch: [ x: { when: 'false', then: a } ], then: b }", mark('a'), mark('b')],
    ['b'],
  ],
  [
    'for binds item and index',
    [`f: { for: { in: '["x", "y"]' }, do: [ a: { set: '. + [$item, $index]' } ] }`],
    ['x', 0, 'y', 1],
  ],
  [
    'loops nest under their own names',
    [
      "f: { for: { each: x, in: [1, 2] }, do: [ g: { for: { at: n, in: [5] }, do: [ a: { set: '. + [$x + $n]' } ] } ] }",
    ],
    [1, 2],
  ],
  [
    'while sees the next item',
    ["f: { for: { in: [1, 2, 3, 1] }, while: $item < 3, do: [ a: { set: '. + [$item]' } ] }"],
    [1, 2],
  ],
  ['while sees the last output', [`f: { for: { in: [1, 2, 3] }, while: length < 1, do: [ ${mark('a')} ] }`], ['a']],
  [
    'fork keeps the declared order',
    [`f: { fork: { branches: [ slow: { do: [ w: { wait: 1h }, ${mark('a')} ] }, ${mark('b')} ] } }`],
    [['a'], ['b']],
  ],
  [
    'compete takes the first success',
    [
      `f: { fork: { compete: true, branches: [ ${BOOM}, slow: { wait: 1h }, quick: { do: [ w: { wait: 1m }, ${mark('a')} ] } ] } }`,
    ],
    ['a'],
  ],
  [
    'end in a branch stops the others',
    [`f: { fork: { branches: [ slow: { wait: 1h }, ${mark('a', 'then: end')} ] } }`, mark('b')],
    ['a'],
  ],
  ['names may be those of built-in members', [mark('__proto__'), mark('constructor')], ['__proto__', 'constructor']],
])('%s', async (_, tasks, output) => {
  expect(await playTasks(tasks, { input: [] })).toMatchObject({ status: 'completed', output });
});

test('for refuses what is not a list', async () => {
  const { error } = await playTasks('f: { for: { in: .missing }, do: [] }');
  expect(error).toMatchObject({
    type: standard('expression'),
    instance: '/do/0/f',
    detail: expect.stringContaining('gave null'),
  });
});

test('a failing branch stops the others', async () => {
  const { error, attempts } = await playTasks('f: { fork: { branches: [ a: { call: a }, b: { call: b } ] } }', {
    replies: { a: [hang], b: [permanent()] },
  });
  expect(error).toMatchObject({ type: 'Refused', instance: '/do/0/f/fork/branches/1/b' });
  expect(attempts.map(({ outcome }) => outcome)).toEqual(['stopped', 'failed']);
});

test('a competing fork faults when all its branches do', async () => {
  expect((await playTasks(`f: { fork: { compete: true, branches: [ ${BOOM}, ${BOOM} ] } }`)).error.type).toBe('Boom');
});

test.each([
  ['90s', 90],
  ['PT1M30S', 90],
  ['{ minutes: 1, seconds: 30 }', 90],
  ['3d', 259_200],
  ["'${ .pause }'", 7200],
])('wait: %s', async (duration, seconds) => {
  const { output } = await playTasks([
    'a: { set: { at: "${ now }", pause: PT2H } }',
    `w: { wait: ${duration} }`,
    'b: { set: now - .at | floor }',
  ]);
  expect(output).toBe(seconds);
});

test('a computed duration needs a unit', async () => {
  expect((await playTasks("w: { wait: '${ 5 }' }")).error.detail).toMatch(/5 needs a unit/);
});

test.each([
  ['a task', 'w: { wait: 1h, timeout: { after: 1m } }', '', '/do/0/w'],
  ['a task, by name', 'w: { wait: 1h, timeout: short }', 'use: { timeouts: { short: { after: 1m } } }', '/do/0/w'],
  ['the workflow, past any catch', 't: { try: [ w: { wait: 1h } ], catch: {} }', 'timeout: { after: 1m }', '/'],
])('the timeout of %s', async (_, task, more, instance) => {
  expect((await playTasks(task, { more })).error).toMatchObject({ type: standard('timeout'), status: 408, instance });
});

test('a loop with nothing to wait for can be cancelled', async () => {
  const world = await setUp({
    workflows: workflowOf(['a: { call: a }', 'spin: { set: {}, then: spin }']),
    replies: { a: [1] },
  });
  const run = await world.start();
  await world.called('a');
  await run.cancel();
  expect(await run.carryOn()).toBe('cancelled');
});

test('a long loop keeps its place across restarts of its history', async () => {
  const { output, calls } = await playTasks(
    "f: { for: { in: '[range(1500)]' }, do: [ t: { try: [ w: { wait: 1s }, a: { call: a, if: $item % 500 == 0, output: { as: $input } }, s: { set: . + $item } ], catch: {} } ] }",
    { input: 0, replies: { a: [1] } },
  );
  expect(output).toBe((1499 * 1500) / 2);
  expect(new Set(calls.map(({ key }) => key)).size).toBe(3);
});
