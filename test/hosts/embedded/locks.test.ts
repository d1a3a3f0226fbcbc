import { readFileSync } from 'node:fs';
import { aesGcmCodec } from 'unwind';
import { explore, hang, openTestEngine, slow } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test } from 'vitest';
import { backUp } from '../../../src/store/sqlite/backup.ts';
import { file, setUp } from '../../support/engine.ts';
import { scratchFolder } from '../../support/folder.ts';
import { held, permanent } from '../../support/steps.ts';
import { failureOf, shown } from '../contract/shared.ts';

const lock = ({ key = 'k' }) => key;
async function saga(run, { name }) {
  await run.steps.hold(name, { undo: { step: 'free', with: () => name } });
  await run.steps.pay(name);
}
const order = workflow({ lock }, saga);
const callsIn = ({ calls }) => calls.map(({ step, input }) => `${step} ${input}`).join();
const waitingFor = async (run) => (await run.show()).waitingForLock?.heldBy;

async function kit(workflows, replies) {
  const engine = await openTestEngine({ workflows, replies });
  onTestFinished(() => engine.close());
  return engine;
}

test('the holder and the order of the queue survive a crash', async () => {
  const engine = await kit([{ order }], { hold: null, free: null, pay: [hang(), null] });
  const runs = [];
  for (const name of ['c', 'a', 'b']) runs.push(await engine.start('order', { name }, { id: name }));
  await engine.crash();
  await runs[2].result();
  expect(callsIn(engine)).toBe('hold c,pay c,pay c,hold a,pay a,hold b,pay b');
});

test('waiters leave memory, and are served in order', async () => {
  const gate = held();
  const world = await setUp({
    workflows: [{ order }],
    replies: { hold: [gate], pay: [], free: [] },
    maxResidentRuns: 2,
  });
  const names = Array.from({ length: 30 }, (_, index) => index);
  const runs = await Promise.all(names.map((name) => world.start({ name })));
  await shown(runs.at(-1), { owned: false, waitingForLock: { heldBy: runs[0].id } });
  gate.release();
  await runs.at(-1).result();
  expect(world.callsOf('pay').map(({ input }) => input)).toEqual(names);
});

test.for([
  ['at its start', { undo: 'free' }, 'hold a,pay a'],
  ['in the middle', {}, 'pay a'],
])('a run that is redriven %s waits for the lock again', async ([, options, again]) => {
  const order = workflow({ lock }, async (run, { name }) => {
    await run.steps.hold(name, options);
    await run.steps.pay(name);
  });
  const engine = await kit([{ order }], { hold: null, free: null, pay: [permanent(), slow('1s'), null] });
  const first = await engine.start('order', { name: 'a' });
  await failureOf(first);
  const second = await engine.start('order', { name: 'b' });
  const before = engine.calls.length;
  const since = () => callsIn({ calls: engine.calls.slice(before) });
  await first.redrive();
  await engine.advance('500ms');
  expect([await waitingFor(first), since()]).toEqual([second.id, '']);
  await first.result();
  expect(since()).toBe(again);
  await (await engine.start('order', { name: 'c' })).result();
});

test('a redriven run can be cancelled while it waits', async () => {
  const order = workflow({ lock }, (run) => run.steps.pay({}));
  const engine = await kit([{ order }], { pay: [permanent(), hang()] });
  const first = await engine.start('order', {});
  await engine.start('order', {});
  await first.redrive();
  await first.cancel();
  expect([(await first.show()).status, engine.calls.length]).toEqual(['cancelled', 2]);
});

test("a file's timeout counts the wait, and a redrive joins the queue again", async () => {
  const text = file('timeout: { after: 1m }\ndo: [ pay: { call: pay } ]', { metadata: { lock: '${ "k" }' } });
  const holder = workflow({ lock }, (run) => run.sleep('90s'));
  const engine = await kit([scratchFolder().write('test.yaml', text), { holder }], { pay: 'paid' });
  const holding = await engine.start('holder', {});
  const run = await engine.start('test', {});
  expect([(await failureOf(run)).status, await waitingFor(run)]).toEqual([408, undefined]);
  await run.redrive();
  expect(await waitingFor(run)).toBe(holding.id);
  expect(await run.result()).toBe('paid');
});

test('a blocked run keeps the key, and a forced cancel frees it after the undos', async () => {
  const broken = workflow({ lock }, async (run, input) => {
    await saga(run, input);
    throw new TypeError('a bug');
  });
  const engine = await kit([{ order, broken }], { hold: null, free: null, pay: null });
  const blocked = await engine.start('broken', { name: 'a' });
  const next = await engine.start('order', { name: 'b' });
  expect([(await blocked.show()).status, await waitingFor(next)]).toEqual(['blocked', blocked.id]);
  await blocked.cancel({ force: true });
  await next.result();
  expect(callsIn(engine)).toBe('hold a,pay a,free a,hold b,pay b');
});

test('the key is kept across continue-as-new, and updates wait with the run', async () => {
  const counter = workflow({ lock }, async (run, { left }) => {
    run.onUpdate('left', () => left);
    await run.sleep('1h');
    return left > 0 ? run.continueAsNew({ left: left - 1, key: 'ignored' }) : null;
  });
  const engine = await kit([{ counter }], {});
  const first = await engine.start('counter', { left: 2 });
  const second = await engine.start('counter', { left: 0 });
  await engine.advance('150m');
  expect(await waitingFor(second)).toBe(first.id);
  await expect(second.query('left')).rejects.toThrow('before it has its lock');
  expect(await second.update('left')).toBe(0);
  expect((await first.show()).status).toBe('completed');
});

test.for([
  ['has no undos', (run) => run.child('plain', {})],
  [
    'was undone',
    (run) => run.scope(async (inner) => (await inner.child('order', {}), inner.steps.refuse({}))).catch(() => {}),
  ],
  ['is in a final part', (run) => run.scope((inner) => inner.child('order', {}), { final: true })],
  [
    'is past the point of no return',
    async (run) => (await run.child('order', {}), run.steps.pay({}, { commit: true })),
  ],
])("a child's key is free before its parent ends, if the child %s", async ([, body]) => {
  const parent = workflow(async (run) => (await body(run), run.sleep('1d')));
  const plain = workflow({ lock }, () => null);
  const engine = await kit([{ parent, order, plain }], { hold: null, free: null, pay: null, refuse: permanent() });
  const run = await engine.start('parent', {});
  const outsider = await engine.start('plain', {});
  expect([(await run.show()).status, (await outsider.show()).status]).toEqual(['waiting', 'completed']);
});

test("a child's key is free once its failed undo is repaired, while its parent goes on", async () => {
  const parent = workflow(async (run) => {
    await run.scope(async (inner) => (await inner.child('order', {}), inner.steps.refuse({}))).catch(() => {});
    await run.sleep('30d');
  });
  const engine = await kit([{ parent, order }], {
    hold: null,
    free: [permanent(), null],
    pay: null,
    refuse: permanent(),
  });
  const run = await engine.start('parent', {});
  const outsider = await engine.start('order', {});
  expect(await waitingFor(outsider)).toBe(run.id);
  await run.retry();
  await engine.advance('1s');
  expect([(await run.show()).status, (await outsider.show()).status]).toEqual(['waiting', 'completed']);
});

test("a detached child waits for its parent's key like any other run", async () => {
  const tasks = `do:
  - later: { run: { await: false, workflow: { namespace: tests, name: order, version: 1.0.0, input: { name: child } } } }
  - pause: { wait: { hours: 1 } }
  - pay: { call: pay, with: '\${ "parent" }' }`;
  const path = scratchFolder().write('test.yaml', file(tasks, { metadata: { lock: '${ "k" }' } }));
  const engine = await kit([path, { order }], { hold: null, free: null, pay: null });
  await (await engine.start('test', {})).result();
  await engine.advance('1s');
  expect(callsIn(engine)).toBe('pay parent,hold child,pay child');
});

test("awaiting another caller's run that waits for one's own key fails", async () => {
  const parent = workflow({ lock }, async (run) => (await run.sleep('1s'), run.child('order', {}, { id: 'known' })));
  const engine = await kit([{ parent, order }], { hold: null, free: null, pay: null });
  const [run, known] = [await engine.start('parent', {}), await engine.start('order', {}, { id: 'known' })];
  expect((await failureOf(run)).type).toBe('urn:unwind:error:deadlock');
  await known.result();
});

test('a deploy may add, change and remove a lock while runs are under way', async () => {
  const version = (options) => ({ workflows: [{ order: workflow(options, (run) => run.receive('go')) }] });
  const world = await setUp(version({}));
  const before = await world.start();
  await world.reopen(version({ lock }));
  const [holder, cancelled, last] = [await world.start(), await world.start(), await world.start()];
  await world.reopen(version({ lock: () => 'another' }));
  await world.engine.run(cancelled.id).cancel();
  await failureOf(world.engine.run(cancelled.id));
  await world.reopen(version({}));
  expect(await waitingFor(world.engine.run(last.id))).toBe(holder.id);
  await world.engine.run(holder.id).send({ type: 'go' });
  await world.engine.run(last.id).send({ type: 'go' });
  await world.engine.run(last.id).result();
  await world.reopen(version({ lock }));
  await world.engine.run(before.id).send({ type: 'go' });
  await world.engine.run(before.id).result();
});

test('a key that is missing blocks TypeScript, and fails a file', async () => {
  const path = scratchFolder().write(
    'test.yaml',
    file('do: [ a: { set: {} } ]', { metadata: { lock: '${ .seller }' } }),
  );
  const engine = await kit([path, { order: workflow({ lock: (input) => input.seller }, saga) }], {});
  expect((await failureOf(await engine.start('test', {}))).detail).toContain('lock must give a number or text');
  expect((await (await engine.start('order', {})).show()).bug.error.detail).toContain('but gave undefined');
  expect(() => workflow({ lock: 'seller' }, saga)).toThrow('lock is a function');
});

test('with a codec the key is neither stored nor shown in the clear', async () => {
  const codec = aesGcmCodec(`k1:${Buffer.alloc(32, 7).toString('base64')}`);
  const world = await setUp({ workflows: [{ order: workflow({ lock }, (run) => run.receive('go')) }], codec });
  const key = 'ada@example.com';
  const [holder, waiter] = [await world.start({ key }), await world.start({ key })];
  expect((await waiter.show()).waitingForLock).toEqual({ key, heldBy: holder.id });
  await world.reopen({ codec: undefined, resume: false });
  expect((await world.engine.run(waiter.id).show()).waitingForLock).toEqual({ heldBy: holder.id });
  await world.engine.close();
  expect(readFileSync(world.db).includes(key) || JSON.stringify(world.lines).includes(key)).toBe(false);
});

test('a restored backup keeps the holder and the queue, which pruning leaves alone', async () => {
  const world = await setUp({ workflows: [{ order: workflow({ lock }, (run) => run.receive('go')) }] });
  const [holder, waiter] = [await world.start(), await world.start()];
  await backUp(world.db, world.folder.path('copy.db'));
  const engine = await world.reopen({ db: world.folder.path('copy.db') });
  await engine.prune({ olderThan: '0s' });
  const fresh = await world.start();
  expect(await waitingFor(fresh)).toBe(holder.id);
  await engine.releaseAll();
  await engine.run(holder.id).send({ type: 'go' });
  await engine.run(holder.id).result();
  expect(await waitingFor(fresh)).toBe(waiter.id);
});

test('the explorer never lets siblings with one key overlap', async () => {
  const parent = workflow({ lock }, (run) => Promise.all([run.child('leaf', {}), run.child('leaf', {})]));
  const leaf = workflow({ lock }, async (run) => (await run.steps.enter({}), run.steps.leave({})));
  const orders = new Set();
  const fakes = () => {
    const calls = [];
    const step = (name) => () => void orders.add((calls.push(name), calls.join()));
    return { steps: { enter: step('enter'), leave: step('leave') } };
  };
  await explore({ parent, leaf }, { workflow: 'parent', faults: 0, random: 0, fakes });
  expect([...orders]).toEqual(['enter', 'enter,leave', 'enter,leave,enter', 'enter,leave,enter,leave']);
});
