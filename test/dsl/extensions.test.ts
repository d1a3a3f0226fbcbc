import { expect, test } from 'vitest';
import { permanent } from '../support/steps.ts';
import { BOOM, diagnose, playTasks, standard, succeeding, undoable, workflowOf } from './support.ts';

const using = (...extensions) => `use: { extensions: [ ${extensions.map((one, index) => `e${index}: { ${one} }`)} ] }`;
const log = (what) => `log: { call: log, with: { at: '\${ "${what} \\($task.name)" }', data: '\${ . }' } }`;
const logged = ({ callsOf }) => callsOf('log').map(({ input }) => input.at);
const around = (extend, tag = '') => `extend: ${extend}, before: [ ${log(`${tag}>`)} ], after: [ ${log(`${tag}<`)} ]`;

test('extensions nest around a task, see it as $task, and leave its data alone', async () => {
  const world = await playTasks(
    ["a: { input: { from: .n }, set: '${ . + 1 }' }", 'skipped: { if: "false", set: {} }'],
    {
      input: { n: 1 },
      more: using(around('all', '1'), around('set', '2')),
      replies: { log: ['ignored'] },
    },
  );
  expect([world.output, logged(world)]).toEqual([2, ['1> a', '2> a', '2< a', '1< a']]);
  expect(world.calls.map(({ input }) => input.data)).toEqual([1, 1, 2, 2]);
  expect(new Set(world.calls.map(({ key }) => key)).size).toBe(4);
});

test.each([
  ['composite', ['> list', '> both', '< both', '< list']],
  ['wait', ['> nap', '< nap']],
  ['call', []],
])('extend: %s', async (kind, expected) => {
  const tasks = 'list: { do: [ both: { fork: { branches: [ nap: { wait: 1s } ] } } ] }';
  expect(logged(await playTasks(tasks, { more: using(around(kind)), replies: { log: [] } }))).toEqual(expected);
});

test.each(['replace', 'accumulate'])(
  '`exit` in `before` stands in for the work and its undo (%s)',
  async (dataFlow) => {
    const mock = `extend: call, when: '$task.call == "hold"', before: [ mock: { set: { id: mocked }, then: exit } ]`;
    const seen = `see: { call: see, with: { data: '\${ . }' } }`;
    const world = await playTasks([undoable('hold', 'output: { as: .id }'), seen, BOOM], {
      more: using(mock),
      metadata: { dataFlow },
      replies: { ...succeeding('hold'), see: [] },
    });
    const data = dataFlow === 'replace' ? 'mocked' : { hold: { output: 'mocked' } };
    expect(world.calls).toMatchObject([{ step: 'see', input: { data } }]);
  },
);

test('`exit` in `after` replaces the output, and a switch still decides', async () => {
  const more = using("extend: switch, after: [ wrap: { set: { was: '${ . }' }, then: exit } ]");
  const { output } = await playTasks(['pick: { switch: [ stop: { then: end } ] }', BOOM], { more, input: 5 });
  expect(output).toEqual({ was: 5 });
});

test("an extension's failure is the task's: it is caught, and the work is undone", async () => {
  const more = using(`extend: call, when: '$task.name == "hold"', after: [ audit: { call: audit } ]`);
  const { output, order } = await playTasks(
    `all: { try: [ ${undoable('hold')} ], catch: { do: [ say: { set: '\${ $error.instance }' } ] } }`,
    { more, replies: { ...succeeding('hold'), audit: [permanent()] } },
  );
  expect([output, order()]).toEqual(['/use/extensions/0/e0/after/0/audit', ['hold', 'audit', 'unhold']]);
});

test("a function's task is extended under keys of its own, unless an extension calls it", async () => {
  const more = `use:
  functions: { pay: { call: charge }, tell: { call: log, with: '\${ . }' } }
  extensions: [ e: { extend: call, before: [ t: { call: tell, with: { at: '\${ $task.name }' } } ] } ]`;
  const world = await playTasks('a: { call: pay, undo: [] }', { more, replies: { log: [], charge: [] } });
  expect([logged(world), new Set(world.calls.map(({ key }) => key)).size]).toEqual([['a', 'pay'], 3]);
});

test('a restart inside an extension repeats nothing', async () => {
  const spin = "spin: { for: { in: '${ [range(4000)] }' }, do: [ n: { set: {} } ] }";
  const more = using(`extend: call, before: [ ${log('>')}, ${spin} ], after: [ ${spin}, ${log('<')} ]`);
  const { output, order } = await playTasks('a: { call: work }', { more, replies: { log: [], work: ['done'] } });
  expect([output, order()]).toEqual(['done', ['log', 'work', 'log']]);
});

test("an extension's point of no return does not discard undos when it comes up in an undo", async () => {
  const more = using(`extend: call, when: '$task.name == "unb"', after: [ mark: { set: {}, commit: true } ]`);
  const { order, status } = await playTasks([undoable('a'), undoable('b'), BOOM], {
    more,
    replies: succeeding('a', 'b'),
  });
  expect([status, order()]).toEqual(['faulted', ['a', 'b', 'unb', 'una']]);
});

test('a mistake in an extension is refused', () => {
  const more = using('extend: cal', 'extend: fork', 'extend: all, before: [ a: { set: {}, then: b } ]');
  expect(diagnose(workflowOf('a: { set: {} }', { more })).map(({ message }) => message)).toEqual([
    expect.stringContaining('Did you mean "call"?'),
    expect.stringContaining('as `composite`'),
    expect.stringContaining('there is no task "b"'),
  ]);
});

const LOOSE = 'evaluate: { mode: loose }';

test('in loose mode any text is tried as an expression, and stays text if that fails', async () => {
  const set = { a: '.n + 1', b: 'hello there', c: '.n.x', d: '$nobody', e: '', f: ['$input.n'], g: '. # note' };
  const { output } = await playTasks(`a: { set: ${JSON.stringify(set)} }`, { more: LOOSE, input: { n: 1 } });
  expect(output).toEqual({ ...set, a: 2, f: [1] });
  expect((await playTasks('a: { set: { a: .n } }', { input: { n: 1 } })).output).toEqual({ a: '.n' });
});

test('in loose mode an expression in braces still fails, and text that is jq by accident gets a warning', async () => {
  const tasks = `a: { try: [ b: { set: { x: '\${ .n.x }' } } ], catch: { do: [ c: { set: '\${ $error.type }' } ] } }`;
  expect((await playTasks(tasks, { more: LOOSE, input: { n: 1 } })).output).toBe(standard('expression'));
  expect(diagnose(workflowOf('a: { set: { day: 2030-10-12, n: .n } }', { more: LOOSE }))).toMatchObject([
    { severity: 'warning', message: `in loose mode 2030-10-12 is an expression: write '"2030-10-12"' for the text` },
  ]);
});
