import { aesGcmCodec } from 'unwind';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { unwind } from '../support/command.ts';
import { file, setUp } from '../support/engine.ts';
import { scratchFolder } from '../support/folder.ts';
import { held, permanent } from '../support/steps.ts';
import { bytesOf, newKey } from './support.ts';

const mark = (place) => `MARK_${place}_`;
const marksIn = (text) => [...new Set(text.match(/(?<=MARK_)[a-z]+(?=_)/g))].sort();

const PLACES = `answer bug cause child context data definition detail emitted event eventid input key log logdata note
  output progress raised reply resolved result stack subject title undo update`.split(/\s+/);

const parent = workflow(async (run, input) => {
  run.onUpdate('change', () => mark('reply'));
  run.log.info(mark('log'), { name: mark('logdata') });
  const undo = { step: 'back', with: () => ({ id: mark('undo') }) };
  await run.steps.pay(input, { undo, idempotency: { key: mark('key') } });
  await run.receive('go');
  await run.child('file', { name: mark('child') }).catch(() => {});
  await run.steps.stubborn({}, { retry: { delay: '1h' } });
  await run.steps.refuse();
});
const finishing = workflow(() => mark('output'));
const buggy = workflow(() => {
  throw new TypeError(mark('bug'));
});
const child = file(
  `do:
  - keep: { set: { id: ${mark('context')} }, export: { as: '\${ . }' } }
  - ask: { call: ask }
  - tell: { emit: { event: { with: { source: 'urn:test', type: told, data: { name: ${mark('emitted')} } } } } }
  - fail: { raise: { error: { type: 'urn:test:no', status: 400, detail: ${mark('raised')} } } }`,
  { name: 'file', metadata: { about: mark('definition') } },
);

/** Plants a mark in every kind of user data, and gives those that are found at any point. */
async function plant(codec) {
  const paying = held();
  const crash = Object.assign(new Error('crash'), { stack: mark('stack') });
  const text = { title: mark('title'), detail: mark('detail'), data: { id: mark('data') } };
  const world = await setUp({
    codec,
    workflows: [{ parent, finishing, buggy }, child],
    replies: {
      pay: [(_, step) => (step.heartbeat({ id: mark('progress') }), paying())],
      ask: [mark('answer')],
      stubborn: [crash],
      refuse: [permanent('Refused', { ...text, cause: new Error(mark('cause')) })],
      back: [permanent('NoRefund', text)],
    },
  });
  const { engine, db } = world;
  const run = await engine.start('parent', { name: mark('input') }, { id: 'r' });
  await world.called('pay');
  await run.update('change', mark('update'));
  await run.send({ type: 'go', id: mark('eventid'), subject: mark('subject'), data: mark('event') });
  const midway = await run.show();
  paying.release(mark('result'));
  await world.logged(/retrying in 1h/);
  await run.resolve({ output: mark('resolved'), note: mark('note') });
  expect(await run.carryOn()).toBe('faulted');
  expect(await (await engine.start('finishing')).result()).toBe(mark('output'));
  expect(await (await engine.start('buggy', {}, { id: 'b' })).carryOn()).toBe('blocked');
  const whileOpen = bytesOf(db);
  await engine.close();
  return { ...world, midway, stored: marksIn(whileOpen + bytesOf(db)), told: marksIn(JSON.stringify(world.lines)) };
}

test('without a key, the search finds the marks', async () => {
  const { stored, told } = await plant(undefined);
  // A business id is stored only as a hash, or not at all.
  expect(stored).toEqual(expect.arrayContaining(PLACES.filter((place) => place !== 'key')));
  expect(told).toEqual(expect.arrayContaining(['bug', 'detail', 'log', 'logdata', 'note', 'raised']));
});

test('with a key, no mark is in the database, its WAL or the log', async () => {
  const { stored, told, midway, lines } = await plant(aesGcmCodec(newKey('k1')));
  expect({ stored, told }).toEqual({ stored: [], told: [] });
  expect(lines.map(({ message }) => message)).toContain('faulted: Refused (422)');
  expect(midway).toMatchObject({ encoded: false, pending: [{ lastHeartbeat: { id: mark('progress') } }] });
});

test('without the key, show and list give types and statuses only', async () => {
  const engine = await (await plant(aesGcmCodec(newKey('k1')))).open({ codec: undefined, resume: false });
  const runs = await engine.list();
  const views = await Promise.all(runs.map(({ id }) => engine.run(id).show()));
  expect(marksIn(JSON.stringify([runs, views]))).toEqual([]);
  expect(views.find(({ id }) => id === 'r')).toMatchObject({
    encoded: true,
    status: 'faulted',
    error: { type: 'Refused', status: 422 },
    incidents: [{ kind: 'failed-undo', error: { type: 'NoRefund' } }],
  });
});

test('the command takes its keys from UNWIND_KEYS, and keeps marks out of its progress', async () => {
  const { root: cwd, path } = scratchFolder({
    'pay.yaml': file(
      'do: [pay: { call: pay, with: "${ . }", retry: { delay: 0s, limit: { attempt: { count: 1 } } } }]',
    ),
    'steps.mjs': 'export function pay({ card }) { throw new Error(`declined ${card}`); }',
  });
  const env = { UNWIND_KEYS: newKey('k1') };
  const pay = ['run', 'pay.yaml', '--steps', 'steps.mjs', '--verbose', '--input', `{"card":"${mark('card')}"}`];
  const clear = await unwind([...pay, '--db', 'clear.db'], { cwd });
  expect([marksIn(clear.stderr), marksIn(bytesOf(path('clear.db')))]).toEqual([['card'], ['card']]);

  const { exit, stdout, stderr } = await unwind([...pay, '--id', 'r'], { cwd, env });
  expect([exit, marksIn(stdout)]).toEqual([1, ['card']]);
  expect(marksIn(stderr + bytesOf(path('unwind.db')))).toEqual([]);

  const shown = await unwind(['show', 'r'], { cwd });
  expect([shown.exit, marksIn(shown.stdout)]).toEqual([0, []]);
  expect(shown.stdout).toContain('UNWIND_KEYS');
});

test.each([
  ['is blocked by a bug', `throw new TypeError(input.card)`, 4],
  ['has a failed undo', `await run.steps.pass(input, { undo: 'refuse' }); await run.steps.refuse(input)`, 1],
])('the command keeps marks off stderr when a run %s', async (_, body, status) => {
  const { root: cwd } = scratchFolder({
    'pay.mjs': `import { workflow } from 'unwind/workflow';
      export const pay = workflow(async (run, input) => { run.log.warn(input.card); ${body} });`,
    'steps.mjs': `import { Failure } from 'unwind';
      export const pass = () => {};
      export function refuse(input) { throw new Failure({ retryable: false, detail: JSON.stringify(input) }); }`,
  });
  const { exit, stderr } = await unwind(
    ['run', 'pay.mjs', '--steps', 'steps.mjs', '--input', `{"card":"${mark('card')}"}`],
    {
      cwd,
      env: { UNWIND_KEYS: newKey('k1') },
    },
  );
  expect([exit, marksIn(stderr)], stderr).toEqual([status, []]);
});
