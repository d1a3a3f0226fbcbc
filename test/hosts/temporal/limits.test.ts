import { aesGcmCodec, remoteStep } from 'unwind';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { held, permanent, throttled, unavailable } from '../../support/steps.ts';
import { failureOf, shown } from '../contract/shared.ts';
import { attributesOf, eventually, expectReplays, KEYS, useTemporal } from './support.ts';

// Low enough that a few steps would pass them, if their payloads went into the workflow.
const server = useTemporal({
  settings: {
    'limit.historySize.error': 3_000_000,
    'limit.mutableStateSize.error': 3_000_000,
    'history.maximumSignalsPerExecution': 2,
  },
});

const LARGE = 'é'.repeat(300_000);

const wide = (count, task) =>
  file(`
do:
  - charge: { call: charge, undo: [ refund: { call: refund } ] }
  - all: { for: { in: '\${ [range(${count})] }', concurrency: ${count} }, do: [ one: { ${task} } ] }
  - ship: { call: ship, with: { all: '\${ . }' } }`);

const saga = { charge: [], refund: [], ship: [permanent()] };

/** The events of each blob workflow, by its id. */
async function blobsOf({ taskQueue }) {
  const query = `TaskQueue = '${taskQueue}' AND WorkflowType = 'unwind.keep'`;
  const all = new Map();
  for await (const { workflowId } of server.client.workflow.list({ query }))
    all.set(workflowId, await server.eventsOf(workflowId));
  return all;
}

test('answers that would overfill the history are stored in blobs, encrypted, and reach their undos', async () => {
  const workflows = wide(
    6,
    `call: load, output: { as: length }, undo: [ drop: { call: drop, with: { n: '\${ $undo.output | length }' } } ]`,
  );
  const replies = { ...saga, load: [LARGE], drop: [] };
  const world = await server.setUp({ workflows, replies, codec: aesGcmCodec(KEYS) });
  const run = await world.start();
  expect(await failureOf(run)).toMatchObject({ type: 'Refused' });
  expect(world.callsOf('ship')[0].input.all).toEqual(Array(6).fill(300_000));
  expect([world.callsOf('drop').length, world.callsOf('refund').length]).toEqual([6, 1]);
  await expectReplays(world.engine, run.id);

  // Only the blobs of payloads watch for their run's end. That of the queue's settings must stay for good.
  const kinds = async () =>
    Array.from(await blobsOf(world), ([id, events]) => {
      const [piece] = attributesOf(events, 'workflowExecutionStarted')[0].input.payloads;
      const holds = id.includes(':events:') ? 'settings' : piece.metadata.encoding;
      return `${holds}, timers: ${attributesOf(events, 'timerStarted').length}`;
    });
  await eventually(async () => new Set(await kinds())).toEqual(
    new Set(['settings, timers: 0', 'binary/unwind, timers: 1']),
  );
});

test('large progress and long errors fit the mutable state, and a cancel of those steps refunds', async () => {
  const failing = (_, step) => (step.heartbeat(LARGE), throttled({ detail: 'down '.repeat(1000) }));
  const workflows = wide(8, 'call: load, retry: { delay: 1h }');
  const world = await server.setUp({ workflows, replies: { ...saga, load: [failing] } });
  const run = await world.start();
  await shown(run, { pending: Array(8).fill({ nextAttemptAt: expect.any(String), lastHeartbeat: LARGE }) });
  await run.cancel();
  await failureOf(run);
  await shown(run, { status: 'cancelled', needsAttention: false });
  expect(world.callsOf('refund')).toHaveLength(1);
});

test('large errors of steps and large results of children reach the workflow whole', async () => {
  const child = file(`do: [ load: { call: load } ]`, { name: 'child' });
  const workflows = file(`
do:
  - all:
      for: { in: '\${ [range(8)] }', concurrency: 8 }
      do:
        - guarded:
            try: [ one: { run: { workflow: { namespace: tests, name: child, version: 1.0.0 } }, output: { as: length } } ]
            catch: { do: [ measure: { set: '\${ $error.data | -length }' } ] }`);
  const replies = { load: [LARGE, LARGE, LARGE, LARGE, permanent('Refused', { data: LARGE })] };
  const { engine } = await server.setUp({ workflows: [workflows, child], replies });
  const lengths = await (await engine.start('test', {})).result();
  expect(lengths.map(Math.sign).sort()).toEqual([-1, -1, -1, -1, 1, 1, 1, 1]);
  expect(Math.max(...lengths)).toBe(300_000);
});

test('a doubt reaches a run that takes no more signals, and its step goes on', async () => {
  const gate = held();
  const workflows = file(`do: [ gate: { call: gate }, charge: { call: charge, retry: { delay: 10ms } } ]`);
  const replies = { gate: [gate], charge: [unavailable(), permanent()] };
  const run = await (await server.setUp({ workflows, replies })).start();
  for (const type of ['one', 'two']) await run.send({ type });
  gate.release();
  expect(await failureOf(run)).toMatchObject({ type: 'Refused' });
  const { attempts } = await shown(run, { incidents: [{ kind: 'unknown-outcome' }] });
  expect(attempts.slice(1).map(({ outcome }) => outcome)).toEqual(['failed', 'failed']);
});

test("another team's activities start only as the history could hold their answers", async () => {
  const workflows = file(
    `do: [ all: { for: { in: '\${ [range(40)] }', concurrency: 40 }, do: [ one: { call: score } ] } ]`,
  );
  const { start } = await server.setUp({ workflows, steps: { score: remoteStep({ taskQueue: 'scoring' }) } });
  const run = await start();
  const scheduled = async () => attributesOf(await server.eventsOf(run.id), 'activityTaskScheduled');
  await eventually(scheduled).toHaveLength(18);

  const { taskToken } = await server.client.withDeadline(Date.now() + 60_000, () =>
    server.client.workflowService.pollActivityTaskQueue({ namespace: 'default', taskQueue: { name: 'scoring' } }),
  );
  await server.client.activity.complete(taskToken, { risk: 'low' });
  await eventually(scheduled).toHaveLength(40);
});
