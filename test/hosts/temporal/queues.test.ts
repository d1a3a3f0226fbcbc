import { expect, test } from 'vitest';
import { changeBusinessKey } from '../../../src/hosts/temporal/client/business-keys.ts';
import { BlobStore } from '../../../src/hosts/temporal/client/blob-store.ts';
import { overflowCodecOf } from '../../../src/hosts/temporal/client/overflow.ts';
import { Server } from '../../../src/hosts/temporal/client/server.ts';
import { workflowOf } from '../../dsl/support.ts';
import { held } from '../../support/steps.ts';
import { BY_ORDER } from '../contract/events.ts';
import { scheduled, started } from '../contract/schedules.ts';
import { attributesOf, eventually, useTemporal } from './support.ts';

const MOST_SIGNALS = 1002;
const server = useTemporal({
  settings: { 'history.maximumSignalsPerExecution': MOST_SIGNALS, 'limit.historyCount.suggestContinueAsNew': 1000 },
});
const { setUp } = server;

async function signalOften(count, signal) {
  for (let n = 0; n < count; n += 10)
    await Promise.all(Array.from({ length: Math.min(10, count - n) }, (_, more) => signal(n + more)));
}

test('two task queues each get all the runs of one schedule', async () => {
  const workflows = [
    scheduled('tick', '{ every: 1s }'),
    scheduled('poll', '{ after: 1h }'),
    scheduled('heed', '{ on: { one: { with: { type: a } } } }'),
  ];
  const worlds = [];
  for (const taskQueue of ['unwind', 'eu'])
    worlds.push(await setUp({ workflows, replies: { work: [{}] }, temporal: { taskQueue } }));
  const idsOf = (world, name) => started(world).flatMap(({ id }) => (id.includes(name) ? [id] : []));
  for (const world of worlds) {
    await world.engine.publish({ type: 'a', id: 'the same' });
    await eventually(() => idsOf(world, 'heed')).toHaveLength(1);
  }
  const [plain, eu] = worlds;
  await eventually(() => idsOf(eu, 'tick').length).toBeGreaterThan(1);
  for (const name of ['tick', 'poll', 'heed'])
    await eventually(() => idsOf(plain, name).map((id) => `eu:${id}`)).toEqual(
      expect.arrayContaining(idsOf(eu, name).slice(0, 2)),
    );
  expect(idsOf(eu, 'poll')).toEqual(['eu:poll-after-1']);
  for (const { taskQueue } of worlds) await server.client.schedule.getHandle(`unwind:${taskQueue}:tick`).delete();
});

test('a Schedule whose ids lack the task queue gets it, and stays paused', async () => {
  const schedule = await server.client.schedule.create({
    scheduleId: 'unwind:old:bill',
    spec: { intervals: [{ every: '1h' }] },
    action: { type: 'startWorkflow', workflowType: 'bill', workflowId: 'bill', taskQueue: 'old' },
    state: { paused: true },
  });
  await setUp({
    workflows: scheduled('bill', '{ every: 1h }'),
    replies: { work: [{}] },
    temporal: { taskQueue: 'old' },
  });
  await eventually(() => schedule.describe()).toMatchObject({
    action: { workflowId: 'old:bill', workflowType: 'bill', taskQueue: 'old' },
    state: { paused: true },
  });
});

test('a run at the limit on signals refuses a sent event, and keeps its subscription', async () => {
  const first = held();
  const workflows = workflowOf(`l:
  listen: { to: { any: [ { with: { type: a }, ${BY_ORDER} } ], until: 'length == 2' } }
  foreach: { do: [ work: { call: work }, pass: { set: { n: '\${ $item.n }' } } ], output: { as: .n } }`);
  const world = await setUp({ workflows, replies: { work: [first, {}] } });
  const run = await world.start({ order: 7 });
  await world.engine.publish({ type: 'a', data: { order: 7, n: 1 } });
  await world.called('work');
  await signalOften(MOST_SIGNALS - 1, () => server.client.workflow.getHandle(run.id).signal('unwind.command'));
  await expect(run.send({ type: 'b' })).rejects.toMatchObject({ code: 'unavailable' });

  await world.engine.publish({ type: 'a', data: { order: 7, n: 2 } });
  const query = `TaskQueue = '${world.taskQueue}' AND WorkflowType = 'unwind.route'`;
  await eventually(async () => {
    const { value: router } = await server.client.workflow.list({ query })[Symbol.asyncIterator]().next();
    return attributesOf(await server.eventsOf(router.workflowId), 'signalExternalWorkflowExecutionFailed');
  }).not.toEqual([]);
  first.release();
  expect(await run.result()).toEqual([1, 2]);
});

test('a business key has more users than one workflow takes signals', async () => {
  const own = new Server({ namespace: 'default' }, server.client.connection, undefined, overflowCodecOf);
  const change = (user, action) =>
    changeBusinessKey(own, new BlobStore(own, 'keys'), { name: 'order', user, at: 1, action });
  await change('first', 'hold');
  const log = server.client.workflow.getHandle('unwind.keep:users:order:0');
  await signalOften(998, (n) => log.signal('leave', { name: 'order', user: 'gone', at: 1, action: 'leave', id: n }));
  // Two of these arrive past the count at which the next workflow takes over.
  await Promise.all(['a', 'b', 'c'].map((user) => change(user, 'hold')));
  const verdicts = [];
  for (const user of ['first', 'a', 'b', 'c']) verdicts.push((await change(user, 'release')).verdict);
  expect(verdicts).toEqual(['shared', 'shared', 'shared', 'granted']);
});
