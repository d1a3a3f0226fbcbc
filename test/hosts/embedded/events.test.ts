import { randomBytes } from 'node:crypto';
import Sqlite from 'better-sqlite3';
import { aesGcmCodec } from 'unwind';
import { expect, onTestFinished, test } from 'vitest';
import { playTasks, succeeding, undoable, workflowOf } from '../../dsl/support.ts';
import { setUp } from '../../support/engine.ts';
import { permanent } from '../../support/steps.ts';
import { BY_ORDER, events, hear } from '../contract/events.ts';
import { failureOf } from '../contract/shared.ts';
import { webhooks } from '../contract/webhooks.ts';

events(setUp);
webhooks(setUp);

function rowsIn({ db }, table) {
  const reader = new Sqlite(db, { readonly: true });
  onTestFinished(() => void reader.close());
  return reader.prepare(`SELECT * FROM ${table}`).all();
}

const PAID = workflowOf(`paid: ${hear('paid', BY_ORDER)}`);
const emit = (type) => `{ emit: { event: { with: { type: ${type}, data: ${type} } } } }`;

test.each([
  ['a correlation', `with: { type: paid }, ${BY_ORDER}`],
  ['a part of the payload', "with: { type: paid, data: { order: '${ .order }' } }"],
  ['a comparison', "with: { type: paid, data: '${ .order == $input.order and .order > 0 }' }"],
  ['a correlation, of any type', `with: { type: 'pa.*' }, ${BY_ORDER}`],
])('an event that is matched by %s touches only its own run', async (_, filter) => {
  const world = await setUp({ workflows: workflowOf(`l: { listen: { to: { one: { ${filter} } } } }`) });
  await Promise.all(Array.from({ length: 20 }, (_, order) => world.start({ order }, { id: `o${order}` })));
  const engine = await world.reopen();
  await engine.publish({ type: 'paid', data: { order: 7 } });
  await engine.run('o7').result();
  expect(rowsIn(world, "sqlite_sequence WHERE name = 'commands'")).toMatchObject([{ seq: 1 }]);
  expect(rowsIn(world, 'runs WHERE owner IS NOT NULL')).toEqual([]);
  expect(rowsIn(world, 'subscriptions')).toHaveLength(19);
});

test('an event that a constant expression rules out touches no run', async () => {
  const world = await setUp({
    workflows: workflowOf("l: { listen: { to: { one: { with: { data: '${ .n > 1 }' } } } } }"),
  });
  const run = await world.start();
  for (const n of [0, 1, 2]) await world.engine.publish({ type: 'a', data: { n } });
  expect(await run.result()).toEqual([{ n: 2 }]);
  expect(rowsIn(world, "sqlite_sequence WHERE name = 'commands'")).toMatchObject([{ seq: 1 }]);
});

test('an event reaches more runs than fit in memory', async () => {
  const world = await setUp({ workflows: workflowOf(`l: ${hear('go')}`), maxResidentRuns: 10 });
  const started = await Promise.all(Array.from({ length: 150 }, () => world.start()));
  const engine = await world.reopen();
  await engine.publish({ type: 'go', data: 1 });
  expect(await Promise.all(started.map(({ id }) => engine.run(id).result()))).toEqual(started.map(() => [1]));
});

test("an event from another process reaches the run's owner, unless it has a wrong key", async () => {
  const codec = () => aesGcmCodec(`k:${randomBytes(32).toString('base64')}`);
  const world = await setUp({ workflows: PAID, codec: codec() });
  const run = await world.start({ order: 'order-secret' });
  const event = { type: 'paid', data: { order: 'order-secret' } };
  for (const wrong of [undefined, codec()]) {
    const stranger = await world.open({ workflows: [], resume: false, codec: wrong });
    await expect(stranger.publish(event)).rejects.toMatchObject({ code: 'encoding' });
  }
  const stored = JSON.stringify(rowsIn(world, 'subscriptions'));
  await (await world.open({ workflows: [], resume: false })).publish(event);
  expect(await run.result()).toEqual([event.data]);
  expect(stored + rowsIn(world, 'events')[0].event.toString()).not.toContain('secret');
});

test('a run hears what it emits during a listen, in every branch, and not what it emitted before', async () => {
  const any = '{ listen: { to: { any: [] } }, timeout: { after: 1h } }';
  const { output } = await playTasks([
    `before: ${emit('before')}`,
    `all: { fork: { branches: [ a: ${any}, b: ${any}, c: { do: [ pause: { wait: 1s }, during: ${emit('during')} ] } ] } }`,
  ]);
  expect(output.slice(0, 2)).toEqual([['during'], ['during']]);
});

test('a filter on the time leaves early events out', async () => {
  const { output } = await playTasks([
    `before: ${emit('a')}`,
    'pause: { wait: 1s }',
    `wait:
  try:
    - l:
        listen: { to: { one: { with: { data: a, time: '\${ . >= $task.startedAt.iso8601 }' } } } }
        timeout: { after: 1h }
  catch: { do: [ none: { set: { status: '\${ $error.status }' } } ] }`,
  ]);
  expect(output).toEqual({ status: 408 });
});

test('a redriven run listens again', async () => {
  const workflows = workflowOf(`l:
  listen: { to: { any: [ { with: { type: a } } ], until: length == 2 } }
  foreach: { do: [ save: { call: save } ] }`);
  const world = await setUp({ workflows, replies: { save: [permanent('Full'), {}] } });
  const run = await world.start();
  await world.engine.publish({ type: 'a', data: 1 });
  expect(await failureOf(run)).toMatchObject({ type: 'Full' });
  await run.redrive();
  await world.called('save', 2);
  await world.engine.publish({ type: 'a', data: 2 });
  expect(await run.result()).toEqual([1, 2]);
});

test('a redrive from before a listen gives it its event again', async () => {
  const workflows = workflowOf([undoable('hold'), `paid: ${hear('paid', BY_ORDER)}`, 'ship: { call: ship }']);
  const world = await setUp({ workflows, replies: { ...succeeding('hold'), ship: [permanent(), 'shipped'] } });
  const run = await world.start({ order: 7 });
  await world.engine.publish({ type: 'paid', data: { order: 7 } });
  await failureOf(run);
  await run.redrive();
  expect(await run.result()).toBe('shipped');
});

test('a listen with no end loses no event as its history restarts, and keeps none', async () => {
  const workflows = workflowOf(`l:
  listen: { to: { any: [ { with: { type: a } } ], until: '\${ false }' } }
  foreach:
    do: [ last: { if: $index == 1999, call: last, with: '\${ $context }' } ]
    export: { as: '{ sum: ($context.sum + $item) }' }`);
  const world = await setUp({ workflows, replies: { last: [{}] } });
  await world.start();
  await Promise.all(Array.from({ length: 4000 }, () => world.engine.publish({ type: 'a', data: 1 })));
  await world.called('last');
  expect(world.calls[0].input).toEqual({ sum: 1999 });
  const restarts = () =>
    rowsIn(world, 'journal')
      .flatMap(({ entries }) => JSON.parse(entries))
      .filter(({ t, state }) => t === 'start' && state);
  await expect.poll(restarts).not.toEqual([]);
  await expect.poll(() => rowsIn(world, 'taken_events')).toHaveLength(4000);
  expect(JSON.stringify(restarts()[0].state.program).length).toBeLessThan(1000);
});

test('a run drops a duplicate of an event that was sent to it over a thousand events ago', async () => {
  const workflows = workflowOf(
    'l: { listen: { to: { any: [ with: { type: a } ], until: { one: { with: { type: end } } } } } }',
  );
  const run = await (await setUp({ workflows })).start();
  const send = (n) => run.send({ type: 'a', id: String(n), data: n });
  await send(0);
  await Promise.all(Array.from({ length: 1100 }, (_, n) => send(n + 1)));
  await send(0);
  await run.send({ type: 'end' });
  expect(await run.result()).toHaveLength(1101);
});
