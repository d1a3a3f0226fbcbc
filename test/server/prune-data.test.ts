import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { backUp } from '../../src/store/sqlite/backup.ts';
import { workflowOf } from '../dsl/support.ts';
import { BY_ORDER, hear } from '../hosts/contract/events.ts';
import { scheduled } from '../hosts/contract/schedules.ts';
import { setUp } from '../support/engine.ts';
import { startSink } from '../support/sink.ts';
import { held } from '../support/steps.ts';

let copies = 0;

/** Which of `words` a backup holds. */
async function inBackup({ db, folder }, ...words) {
  const copy = folder.path(`${++copies}.db`);
  await backUp(db, copy);
  const stored = readFileSync(copy, 'latin1');
  return words.filter((word) => stored.includes(word));
}

const prune = ({ engine }) => engine.prune({ olderThan: 0 });

test('what a run emitted and took goes with it, and so does its file, which a later start stores again', async () => {
  const workflows = workflowOf([
    "tell: { emit: { event: { with: { type: asked, note: IN-FILE, data: '${ $workflow.input }' } } } }",
    `paid: ${hear('paid', BY_ORDER)}`,
  ]);
  const world = await setUp({ workflows });
  const pay = () => world.engine.publish({ type: 'paid', data: { order: 7, card: 'TAKEN' } });
  const run = await world.start({ order: 7, name: 'EMITTED' });
  await pay();
  await run.result();
  expect(await prune(world)).toBe(1);
  expect(await inBackup(world, 'EMITTED', 'TAKEN', 'IN-FILE')).toEqual([]);

  const { id } = await world.start({ order: 7 });
  await world.reopen({ workflows: [workflowOf('other: { set: { a: 1 } }')] });
  await pay();
  expect(await world.engine.run(id).result()).toHaveLength(1);
});

test('a file stays while another process may start runs from it', async () => {
  const world = await setUp({ workflows: workflowOf('a: { set: { note: IN-FILE } }') });
  await (await world.start()).result();
  const engine = await world.open({ workflows: [], resume: false });
  expect(await prune({ engine })).toBe(1);
  expect(await inBackup(world, 'IN-FILE')).toHaveLength(1);
  await world.engine.close();
  await prune({ engine });
  expect(await inBackup(world, 'IN-FILE')).toEqual([]);
});

test('an event stays for a run that has yet to listen, and for the sink', async () => {
  const [sink, ask] = [await startSink(() => 503), held()];
  const workflows = [
    workflowOf(['ask: { call: ask }', `paid: ${hear('paid', BY_ORDER)}`]),
    workflowOf('tell: { emit: { event: { with: { type: paid, data: { order: 7 } } } } }', { name: 'bank' }),
  ];
  const world = await setUp({ workflows, replies: { ask: [ask] }, sink: { url: sink.url } });
  const waiting = await world.start({ order: 7 });
  await (await world.engine.start('bank')).result();
  expect(await prune(world)).toBe(1);
  ask.release();
  expect(await waiting.result()).toEqual([{ order: 7 }]);
  sink.answer = () => 200;
  await world.reopen();
  expect(await sink.got('paid')).toHaveLength(1);
});

test('events that started a run go with it, and start no other when they come again', async () => {
  const workflows = scheduled('pair', '{ on: { all: [ with: { type: a }, with: { type: b } ] } }');
  const world = await setUp({ workflows, replies: { work: [{}] } });
  const publish = (id) => world.engine.publish({ type: id[0], id, data: `DATA-${id}` });
  for (const id of ['a1', 'b1']) await publish(id);
  await expect.poll(() => prune(world)).toBe(1);
  await expect.poll(async () => (await prune(world), inBackup(world, 'DATA-'))).toEqual([]);
  for (const id of ['b1', 'a1', 'a2', 'b2']) await publish(id);
  await world.called('work', 2);
  expect(JSON.stringify(world.calls[1].input).match(/DATA-../g)).toEqual(['DATA-a2', 'DATA-b2']);
});
