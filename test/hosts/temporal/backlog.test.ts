import { expect, test } from 'vitest';
import { ROUTER } from '../../../src/hosts/temporal/wire/events.ts';
import { BLOB_WORKFLOW } from '../../../src/hosts/temporal/wire/protocol.ts';
import { workflowOf } from '../../dsl/support.ts';
import { startSink } from '../../support/sink.ts';
import { BY_ORDER, hear } from '../contract/events.ts';
import { scheduled, started } from '../contract/schedules.ts';
import { shown } from '../contract/shared.ts';
import { attributesOf, eventually, expectReplays, useTemporal } from './support.ts';

const server = useTemporal({
  settings: {
    // The server terminates a workflow at less than half of its usual size, so less data is needed to get there.
    'limit.historySize.error': 22_000_000,
    // Each event for a blocked run can fail another task, and the wait for the next would grow to minutes.
    'history.workflowTaskRetryMaxInterval': '1s',
  },
});
const { setUp } = server;

const padding = 'x'.repeat(1_500_000);
const upTo = (length) => Array.from({ length }, (_, n) => n);
const inOrder = (numbers) => numbers.toSorted((one, other) => one - other);
const REFUSAL = { code: 'unavailable', message: expect.stringContaining('send it again') };

/** Sends 24 MB at once, and gives the numbers of the events that were accepted. */
async function flood(send) {
  const outcomes = await Promise.allSettled(upTo(16).map((n) => send({ n, order: 7, padding })));
  const refusals = outcomes.filter(({ reason }) => reason);
  expect(refusals.length).toBeGreaterThan(0);
  expect(refusals.length).toBeLessThan(16);
  for (const { reason } of refusals) expect(reason).toMatchObject(REFUSAL);
  return upTo(16).filter((n) => !outcomes[n].reason);
}

/** Publishes as a caller should, since a worker may be slow to make room. */
const publishSurely = (engine, event) =>
  engine.publish(event).catch((error) => (expect(error).toMatchObject(REFUSAL), publishSurely(engine, event)));

const collect = (filter) => `l:
  listen: { to: { any: [ { with: { type: a }, ${filter} } ], until: { one: { with: { type: end }, ${filter} } } } }
  foreach: { output: { as: .n } }`;

test('with no worker, each published event is refused, or starts its run and reaches its listener', async () => {
  const ingest = workflowOf("work: { call: work, with: '${ .[0].n }' }", {
    name: 'ingest',
    more: 'schedule: { on: { one: { with: { type: a } } }, read: data }',
  });
  const world = await setUp({ workflows: [workflowOf(`l: ${hear('end')}`), ingest], replies: { work: [{}] } });
  const run = await world.engine.start('test', {});
  await shown(run, { tasks: [{}] });
  const client = await world.reopen({ workflows: [], resume: false });
  const accepted = await flood((data) => client.publish({ type: 'a', data }));

  await world.reopen();
  await world.called('work', accepted.length);
  expect(inOrder(started(world))).toEqual(accepted);
  await world.engine.publish({ type: 'end', data: 'still listening' });
  expect(await world.engine.run(run.id).result()).toEqual(['still listening']);
});

test('with no worker, each event for one run is refused or reaches it', async () => {
  const world = await setUp({ workflows: workflowOf(collect(BY_ORDER)) });
  const { id } = await world.start({ order: 7 });
  const client = await world.reopen({ workflows: [], resume: false });
  const accepted = await flood((data) => client.run(id).send({ type: 'a', data }));
  await client.run(id).send({ type: 'end', data: { order: 7 } });
  expect(inOrder(await (await world.reopen()).run(id).result())).toEqual(accepted);
});

test('with no worker, a run takes no more small events than one workflow task can handle', async () => {
  const world = await setUp({ workflows: workflowOf(`l: ${hear('end')}`) });
  const run = await world.start();
  await shown(run, { tasks: [{}] });
  const handle = server.client.workflow.getHandle(run.id);
  const seed = (count) => Promise.all(upTo(count).map(() => handle.signal('a')));
  await seed(40);
  await eventually(async () => !(await handle.describe()).raw.pendingWorkflowTask).toBe(true);
  const client = await world.reopen({ workflows: [], resume: false });
  for (let seeded = 0; seeded < 975; seeded += 25) await seed(25);
  // The server adds a few events for the waiting task. Those that a worker has handled do not count.
  expect((await handle.describe()).historyLength).toBeGreaterThan(1000);
  await client.run(run.id).send({ type: 'a' });
  await seed(25);
  await eventually(() =>
    client
      .run(run.id)
      .send({ type: 'a' })
      .catch((error) => error),
  ).toMatchObject(REFUSAL);
});

test('events that are emitted while the sink is down all reach it, in order, and the run does not wait', async () => {
  const sink = await startSink(() => 503);
  const emit = `{ emit: { event: { with: { type: page, subject: '\${ $item | tostring }', data: '\${ "x" * 1500000 }' } } }, output: { as: '\${ 0 }' } }`;
  const workflows = workflowOf(`all: { for: { in: '\${ [range(7)] }' }, do: [ tell: ${emit} ] }`);
  const world = await setUp({ workflows, sink: { url: sink.url } });
  await (await world.start()).result();
  // An outbox whose history only grew would be terminated in the end.
  const query = `TaskQueue = '${world.taskQueue}' AND WorkflowType = 'unwind.outbox'`;
  await eventually(async () => (await server.client.workflow.count(query)).count).toBeGreaterThan(1);
  sink.answer = () => 202;
  await sink.until(() => sink.events.length === 7);
  expect(sink.events.map(({ subject }) => Number(subject))).toEqual(upTo(7));
});

test('`on` keeps unfinished sets, large and small, out of the state that it passes on', async () => {
  const of = (type) => `{ with: { type: ${type} }, correlate: { order: { from: .n } } }`;
  const workflows = workflowOf("work: { call: work, with: '${ [.[].n] }' }", {
    name: 'pair',
    more: `schedule: { on: { all: [ ${of('a')}, ${of('b')} ] }, read: data }`,
  });
  const world = await setUp({ workflows, replies: { work: [{}] } });
  const paddingOf = (n) => 'x'.repeat(n < 50 ? 90_000 : 950_000);
  for (const n of upTo(52)) await publishSurely(world.engine, { type: 'a', data: { n, padding: paddingOf(n) } });
  const finished = [0, 1, 20, 49, 50, 51];
  for (const n of finished) await publishSurely(world.engine, { type: 'b', data: { n } });
  await world.called('work', finished.length);
  expect(inOrder(started(world).map(([first, second]) => (first === second ? first : NaN)))).toEqual(finished);
  const query = `TaskQueue = '${world.taskQueue}' AND WorkflowType = 'unwind.on'`;
  await eventually(async () => (await server.client.workflow.count(query)).count).toBeGreaterThan(0);
  const { value: trigger } = await server.client.workflow.list({ query })[Symbol.asyncIterator]().next();
  const [{ workflowExecutionStartedEventAttributes: start }] = await server.eventsOf(trigger.workflowId);
  expect(Object.keys(JSON.parse(Buffer.from(start.input.payloads[0].data)))).toEqual(['value']);
});

test('an emit waits for a schedule that has no room, and is not lost', async () => {
  const ingest = scheduled('ingest', '{ on: { one: { with: { type: a } } }, read: data }').replace(
    '$workflow.input',
    '$workflow.input[0].n',
  );
  const teller = workflowOf(
    `tell: { emit: { event: { with: { type: a, data: { n: 99, padding: '\${ "x" * 1500000 }' } } } }, output: { as: .type } }`,
  );
  const world = await setUp({ workflows: [teller, ingest], replies: { work: [{}] } });
  const client = await world.reopen({ workflows: [], resume: false });
  const accepted = [];
  const publish = (n) =>
    client.publish({ type: 'a', data: { n, padding } }).then(
      () => accepted.push(n),
      () => false,
    );
  while (await publish(accepted.length));
  await world.reopen({ workflows: teller, resume: false });
  const { id } = await world.start();
  await world.logged(/waits for unwind\.on:.*no room/);

  await world.reopen();
  expect(await world.engine.run(id).result()).toBe('a');
  await eventually(() => inOrder(started(world).map(({ input }) => input))).toEqual([...accepted, 99]);
});

test('a router holds the events of a blocked run, which gets them all in order when it goes on', async () => {
  const fileWith = (one) =>
    workflowOf([collect(BY_ORDER).replace('as: .n', `as: '.n * ${one}'`)], { metadata: { onBug: 'block' } });
  const world = await setUp({ workflows: fileWith('{}') });
  const run = await world.start({ order: 7 });
  await world.engine.publish({ type: 'a', data: { n: 0, order: 7 } });
  await shown(run, { status: 'blocked' });
  for (const n of upTo(8).slice(1)) await publishSurely(world.engine, { type: 'a', data: { n, order: 7, padding } });
  await publishSurely(world.engine, { type: 'end', data: { order: 7 } });
  await world.logged(/no room for published events/);
  await run.move(world.folder.write('corrected.yaml', fileWith('1')));
  expect(await run.result()).toEqual(upTo(8));
});

test('a router that has released the blobs of its state no longer needs them to replay', async () => {
  const { taskQueue } = await setUp({ workflows: workflowOf(`l: ${hear('end')}`) });
  const listeners = { one: { run: 'x'.repeat(3_000_000), routes: [] } };
  const text = JSON.stringify({ state: { listeners, kept: [], outgoing: [] }, letters: [] });
  const start = (type, name, given) =>
    server.client.workflow.start(type, { taskQueue, workflowId: `${taskQueue}:${name}`, args: [given] });
  const blobs = await Promise.all(
    upTo(6).map((n) => start(BLOB_WORKFLOW, n, text.slice(n * 600_000, (n + 1) * 600_000))),
  );
  const router = await start(ROUTER, 'router', { kept: blobs.map(({ workflowId }) => workflowId) });
  await expect(blobs.at(-1).result()).rejects.toThrow();

  // The server deletes a released blob in time, and the router may stay open for longer.
  const recalled = attributesOf(await server.eventsOf(router.workflowId), 'activityTaskCompleted');
  const encodings = recalled.map(({ result }) => String(result.payloads[0].metadata.encoding));
  expect(encodings).toEqual(Array(6).fill('json/plain'));
});

test('a run that an event has blocked goes on after a move', async () => {
  const fileWith = (one) =>
    workflowOf(`l: { listen: { to: { one: { with: { type: a } } } }, output: { as: '.[0] * ${one}' } }`, {
      metadata: { onBug: 'block' },
    });
  const world = await setUp({ workflows: fileWith('{}') });
  const run = await world.start();
  await shown(run, { tasks: [{}] });
  await run.send({ type: 'a', data: 7 });
  await shown(run, { status: 'blocked' });
  await run.move(world.folder.write('corrected.yaml', fileWith('2')));
  expect(await run.result()).toBe(14);
  await expectReplays(world.engine, run.id);
});
