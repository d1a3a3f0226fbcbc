import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { openEngine } from 'unwind';
import { expect, onTestFinished, test } from 'vitest';
import { startServices } from '../../../examples/checkout/services/index.js';
import { startUnwind } from '../../support/command.ts';
import { file } from '../../support/engine.ts';
import { PROJECT, scratchFolder } from '../../support/folder.ts';
import { failureOf, shown } from '../contract/shared.ts';
import { attributesOf, eventually, useTemporal } from './support.ts';

const server = useTemporal();

async function startWorker(taskQueue, args, cwd) {
  const worker = startUnwind(['worker', ...server.flags(taskQueue), ...args], { cwd });
  await worker.printed(/Working on/);
  return worker;
}

async function start(workflow, taskQueue, input = {}) {
  const handle = await server.client.workflow.start(workflow, { taskQueue, workflowId: randomUUID(), args: [input] });
  const engine = await openEngine({ temporal: { address: server.address, taskQueue } });
  onTestFinished(() => engine.close());
  return { handle, run: engine.run(handle.workflowId) };
}

const pendingOf = async (handle) => (await handle.describe()).raw.pendingActivities[0];

test('of two workers, one is killed in the middle of undoing: the other finishes, and the ledger balances', async () => {
  const requests = [];
  let kill = async () => {
    kill = () => {};
    const { lastWorkerIdentity } = await pendingOf((await started).handle);
    const { child, result } = workers.find((worker) => lastWorkerIdentity.startsWith(`${worker.child.pid}@`));
    child.kill('SIGKILL');
    await result;
  };
  const { url, ledger, close } = await startServices({
    async onRequest({ route, key, phase }) {
      if (phase === 'before') requests.push({ route, key });
      else if (route === '/payments/refunds') await kill();
    },
  });
  onTestFinished(close);
  const taskQueue = randomUUID();
  const args = ['--workflows', join(PROJECT, 'examples/checkout/checkout.yaml'), '--worker-timeout', '5s'];
  const workers = await Promise.all([startWorker(taskQueue, args), startWorker(taskQueue, args)]);
  const order = {
    orderId: 'o',
    sku: 'teapot',
    quantity: 2,
    cents: 500,
    card: 'visa',
    address: 'nowhere',
    services: url,
  };
  const started = start('checkout', taskQueue, order);
  const { run } = await started;

  expect((await failureOf(run)).cause.type).toBe('AddressUndeliverable');
  expect(ledger.entries.map(({ kind }) => kind)).toEqual(['reservation', 'charge', 'refund', 'release']);
  expect(ledger.balanced()).toBe(true);
  const [first, second] = requests.filter(({ route }) => route === '/payments/refunds');
  expect(second).toEqual(first);
  expect(workers.filter(({ child }) => child.signalCode === 'SIGKILL')).toHaveLength(1);
  const { attempts } = await shown(run, { status: 'faulted', needsAttention: false });
  expect(attempts.filter(({ task }) => task.endsWith('refund')).map(({ outcome }) => outcome)).toEqual([
    'crashed',
    'succeeded',
  ]);
});

const STEPS = `import { once } from 'node:events';
export const reserve = () => 'held';
export const release = () => {};
export async function charge() {
  const released = once(process, 'SIGUSR2');
  console.error('charging');
  await released;
  return 'paid';
}`;

function shop(charge = '') {
  const body = `do: [ reserve: { call: reserve, undo: [ release: { call: release } ] }, charge: { call: charge, ${charge} } ]`;
  const { root } = scratchFolder({ 'shop.yaml': file(body), 'steps.mjs': STEPS });
  const taskQueue = randomUUID();
  const args = ['--workflows', 'shop.yaml', '--steps', 'steps.mjs'];
  return { taskQueue, work: (...more) => startWorker(taskQueue, [...args, ...more], root) };
}

test('on SIGTERM a worker lets its attempt end, records it, and exits', async () => {
  const { taskQueue, work } = shop();
  const worker = await work();
  const { run } = await start('test', taskQueue);
  await worker.printed(/charging/);
  worker.child.kill('SIGTERM');
  await worker.printed(/draining/);
  worker.child.kill('SIGUSR2');
  expect(await worker.result).toMatchObject({ exit: 0, stderr: expect.stringContaining('Stopped.') });
  expect((await run.show()).attempts.at(-1)).toMatchObject({ step: 'charge', outcome: 'succeeded', output: 'paid' });
});

test("a dead worker's activity times out for good at the step's deadline, and its outcome is unknown", async () => {
  const { taskQueue, work } = shop('timeout: { after: 8s }');
  const worker = await work();
  const { run } = await start('test', taskQueue);
  await worker.printed(/charging/);
  worker.child.kill('SIGKILL');
  await eventually(async () => attributesOf(await server.eventsOf(run.id), 'activityTaskTimedOut')).toHaveLength(1);
  const events = await server.eventsOf(run.id);
  const timedOut = events.findIndex((event) => event.activityTaskTimedOutEventAttributes);
  expect(events[timedOut - 1].activityTaskStartedEventAttributes.attempt).toBe(1);

  await work();
  expect(await failureOf(run)).toMatchObject({ status: 408, instance: '/do/1/charge' });
  await shown(run, {
    incidents: [{ kind: 'unknown-outcome' }],
    attempts: [{ step: 'reserve' }, { outcome: 'crashed', outcomeUnknown: true }, { step: 'release' }],
  });
});

test('an attempt that was lost is still in doubt when its run is cancelled before the next', async () => {
  const { taskQueue, work } = shop();
  const worker = await work('--worker-timeout', '3s');
  const { run, handle } = await start('test', taskQueue);
  await worker.printed(/charging/);
  worker.child.kill('SIGKILL');
  await eventually(() => pendingOf(handle)).toMatchObject({ attempt: 2 });
  await run.cancel();
  // This engine takes workflow tasks alone, so the activity is cancelled where it waits.
  const workflows = [scratchFolder().write('test.yaml', file('do: [ say: { set: { a: 1 } } ]'))];
  const engine = await openEngine({
    temporal: { address: server.address, taskQueue },
    workflows,
    resume: false,
    log() {},
  });
  onTestFinished(() => engine.close());
  await engine
    .run(run.id)
    .query('anything')
    .catch(() => {});
  await shown(run, { status: 'undoing', incidents: [{ kind: 'unknown-outcome', task: '/do/1/charge' }] });
});
