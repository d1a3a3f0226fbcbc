import { expect, test } from 'vitest';
import { setUp } from '../support/engine.ts';
import { hang, held, permanent, throttled, unavailable } from '../support/steps.ts';
import { BOOM, gaps, playTasks, succeeding, undoable, workflowOf } from './support.ts';

const [A, B, C] = ['a', 'b', 'c'].map((name) => undoable(name));
const STEPS = succeeding('a', 'b', 'c');
const BAD_OUTPUT = "output: { as: 'error' }";

test.each([
  ['a run that completes undoes nothing', [A, B], 'a b'],
  ['last registered, first undone', [A, B, BOOM], 'a b unb una'],
  ['a skipped task has no undo', [undoable('a', "if: 'false'"), B, BOOM], 'b unb'],
  ['an effect is undone although its output fails', [undoable('a', BAD_OUTPUT)], 'a una'],
  ['a timeout undoes', [A, 'w: { wait: 1h, timeout: { after: 1m } }'], 'a una'],
  [
    'a caught body is undone before its handler',
    [A, `t: { try: [ ${B}, ${BOOM} ], catch: { do: [ ${C} ] } }`],
    'a b unb c',
  ],
  [
    "a handler's undos pass outwards",
    [A, `t: { try: [ ${B}, ${BOOM} ], catch: { do: [ ${C} ] } }`, BOOM],
    'a b unb c unc una',
  ],
  ['a body that succeeds passes its undos on', [`t: { try: [ ${A} ], catch: {} }`, B, BOOM], 'a b unb una'],
  [
    'retries undo nothing, and one key is undone once',
    [`t: { try: [ ${A}, ${BOOM} ], catch: { retry: { limit: { attempt: { count: 1 } } } } }`],
    'a a una',
  ],
  ['a group is undone before its parts', [`g: { do: [ ${A} ], undo: [ unb: { call: unb } ] }`, BOOM], 'a unb una'],
  ['a group that fails is not undone', [`g: { do: [ ${A}, ${BOOM} ], undo: [ unb: { call: unb } ] }`], 'a una'],
  [
    'unless it asks to be',
    [`g: { do: [ ${A}, ${BOOM} ], undo: { after: attempt, do: [ unb: { call: unb } ] } }`],
    'a una unb',
  ],
  [
    'the loser of a race is undone',
    [
      `f: { fork: { compete: true, branches: [ l: { do: [ ${A}, w: { wait: 1h } ] }, r: { do: [ w: { wait: 1m }, ${B} ] } ] } }`,
      C,
    ],
    'a b una c',
  ],
  [
    'a branch stopped by end is undone',
    [B, `f: { fork: { branches: [ l: { do: [ ${A}, w: { wait: 1h } ] }, r: { wait: 1m, then: end } ] } }`],
    'b a una',
  ],
  [
    'end inside an undo ends that undo alone',
    [A, 'b: { call: b, undo: [ e: { set: {}, then: end }, unb: { call: unb } ] }', BOOM],
    'a b una',
  ],
  [
    'an outer timeout does not interrupt undoing',
    [
      `o: { timeout: { after: 1m }, try: [ a: { call: a, undo: [ w: { wait: 1h }, una: { call: una } ] }, ${BOOM} ], catch: {} }`,
    ],
    'a una',
  ],
])('%s', async (_, tasks, steps) => {
  expect((await playTasks(tasks, { replies: STEPS })).order().join(' ')).toBe(steps);
});

test('an undo sees the raw output, $undo and its loop variables', async () => {
  const undo = "[ una: { call: una, with: '${ [., $undo, $item] }' } ]";
  const { callsOf } = await playTasks(
    [
      `f: { for: { in: [1, 2] }, do: [ a: { call: a, with: { n: '\${ $item }' }, output: { as: '0' }, undo: ${undo} } ] }`,
      BOOM,
    ],
    { replies: STEPS },
  );
  const facts = (n) => ({
    input: { n },
    output: { id: 'a' },
    error: { type: 'Boom', status: 400, instance: '/do/1/boom' },
    idempotencyKey: callsOf('a')[n - 1].key,
  });
  expect(callsOf('una').map(({ input }) => input)).toEqual([2, 1].map((n) => [{ id: 'a' }, facts(n), n]));
});

test('calls in an undo are retried by default, doubling to 100 s', async () => {
  const { attempts } = await playTasks([A, BOOM], { replies: { ...STEPS, una: [...Array(9).fill(throttled()), {}] } });
  expect(gaps(attempts.slice(1))).toEqual([1, 2, 4, 8, 16, 32, 64, 100, 100]);
});

test('a failed undo stops no other, is seen by a catch, and needs attention', async () => {
  const view = await playTasks(
    `t: { try: [ ${A}, ${B}, ${BOOM} ], catch: { do: [ s: { set: '$error.undoErrors | map(.type)' } ] } }`,
    { replies: { ...STEPS, unb: [permanent()] } },
  );
  expect(view).toMatchObject({
    status: 'completed',
    output: ['Refused'],
    needsAttention: true,
    incidents: [{ kind: 'failed-undo' }],
  });
  expect(view.order()).toEqual(['a', 'b', 'unb', 'una']);
});

const EARLY = "a: { call: a, undo: { after: attempt, do: [ una: { call: una, with: '${ [.] }' } ] } }";

test.each([
  ['a refusal', A, [permanent()], [], false],
  ['a 5xx', A, [unavailable()], [], true],
  ['a 5xx and then a refusal', undoable('a', 'retry: {}'), [unavailable(), permanent()], [], true],
  ['a 5xx, with after: attempt', EARLY, [unavailable()], [[null]], false],
  ['a 5xx of a readOnly call', 'a: { call: a, readOnly: true }', [unavailable()], [], false],
])('after %s', async (_, task, a, undone, attention) => {
  const { callsOf, needsAttention } = await playTasks(task, { replies: { ...STEPS, a } });
  expect([callsOf('una').map(({ input }) => input), needsAttention]).toEqual([undone, attention]);
});

test('a cancel is neither caught nor retried, and undoes the run', async () => {
  const world = await setUp({
    workflows: workflowOf([A, `t: { try: [ ${B} ], catch: { retry: {}, do: [ ${C} ] } }`]),
    replies: { ...STEPS, b: [hang] },
  });
  const run = await world.start();
  await world.called('b');
  await run.cancel();
  expect([await run.carryOn(), world.order()]).toEqual(['cancelled', ['a', 'b', 'una']]);
});

test('a step that succeeds after it was told to stop is undone', async () => {
  const late = (input, step) => hang(input, step).catch(() => 'done');
  const { order } = await playTasks(`f: { fork: { branches: [ ${A}, ${B} ] } }`, {
    replies: { ...STEPS, a: [late], b: [permanent()] },
  });
  expect(order()).toEqual(['a', 'b', 'una']);
});

test('a cancel while undoing leaves the run faulted', async () => {
  const unb = held();
  const world = await setUp({ workflows: workflowOf([A, B, BOOM]), replies: { ...STEPS, unb: [unb] } });
  const run = await world.start();
  await world.called('unb');
  await run.cancel();
  unb.release();
  expect([await run.carryOn(), world.order()]).toEqual(['faulted', ['a', 'b', 'unb', 'una']]);
});
