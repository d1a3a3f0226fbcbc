// Records the histories that test/hosts/temporal/replay.test.ts replays, for each scenario that has none yet.
// Usage, after a build: node scripts/temporal-histories.js [--anew]
// With --anew it records them all, which gives up on the runs that earlier releases have left open.
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils.js';
import { aesGcmCodec, Failure, openEngine, remoteStep } from 'unwind';
import { startTemporal } from './temporal.js';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const fail = (options) => () => Promise.reject(Object.assign(new Failure(options), { stack: '' }));
const echo = (input) => input;

const steps = {
  ...Object.fromEntries(['reserve', 'release', 'charge', 'refund'].map((name) => [name, echo])),
  ship: fail({ type: 'Undeliverable', status: 422, retryable: false }),
  flaky: fail({ type: 'Unavailable', status: 503 }),
  score: remoteStep({ taskQueue: 'elsewhere' }),
};

const charge = 'charge: { call: charge, undo: [ refund: { call: refund } ] }';
const listen = 'hear: { listen: { to: { any: [] } } }';

async function until(run, holds) {
  while (!holds(await run.show())) await sleep(50);
}
const retrying = (attempt) => (view) => view.pending[0]?.nextAttemptAt && view.pending[0].attempt === attempt;

/** `tasks` are those of a workflow file. Without them, the scenario is named for a workflow of the samples. */
const SCENARIOS = {
  saga: { tasks: `${charge}, note: { set: { a: 1 } }, pause: { wait: 10ms }, ship: { call: ship }` },
  encrypted: { tasks: `${charge}, ship: { call: ship }`, keys: `k1:${Buffer.alloc(32, 7).toString('base64')}` },
  'plain-client': { tasks: `${charge}, ${listen}`, isPlain: true, operate: (run) => run.send({ type: 'go' }) },
  caught: {
    tasks: `guard: { try: [ ${charge}, work: { call: flaky } ], catch: { retry: { delay: 5ms, limit: { attempt: { count: 1 } } }, do: [ tell: { emit: { event: { with: { type: gave.up } } } } ] } }`,
  },
  race: {
    tasks: `first: { fork: { compete: true, branches: [ slow: { call: flaky, retry: { delay: 1h } }, far: { call: score, readOnly: true }, soon: { wait: 1s } ] } }`,
  },
  operated: {
    tasks: `${charge}, work: { call: flaky, retry: { delay: 1h } }`,
    async operate(run) {
      await until(run, retrying(1));
      await run.retry();
      await until(run, retrying(2));
      await run.suspend();
      await until(run, ({ status }) => status === 'suspended');
      await run.cancel({ note: 'enough' });
      await run.carryOn();
      await run.resolve({ as: 'failed' });
    },
  },
  repaired: {
    tasks:
      'charge: { call: charge, idempotency: { key: \'"order"\' }, undo: [ refund: { call: ship } ] }, ship: { call: ship }',
    async operate(run) {
      for (const action of ['retry', 'resolve']) await run.carryOn().then(() => run[action]());
    },
  },
  committed: {
    tasks: 'issue: { call: charge, commit: true }, mail: { call: ship }',
    operate: (run) => run.carryOn().then(() => run.resolve({ output: 'by hand' })),
  },
  long: {
    tasks: `each: { for: { in: '\${ [range(240)] }' }, do: [ note: { set: { a: 1 }, undo: [ back: { if: '$item % 20 == 0', call: release } ] }, hold: { if: '$item % 20 == 0', call: reserve } ] }, ship: { call: ship }`,
  },
  moved: {
    tasks: `${charge}, say: { set: '\${ 1 + "one" }' }`,
    metadata: '{ onBug: block }',
    async operate(run, file) {
      await run.carryOn();
      writeFileSync(file, readFileSync(file, 'utf8').replace('"one"', '1'));
      await run.move(file);
      await run.result();
    },
  },
  parent: {},
  basket: {
    input: { round: 0 },
    async operate(run) {
      await run.update('add', 'teapot');
      for (let round = 0; round < 2; round++) await run.send({ type: 'close' });
    },
  },
};

const withoutMachine = (name, value) =>
  name === 'stackTrace' ? '' : typeof value === 'string' ? value.replaceAll(`@${hostname()}`, '@worker') : value;

const HISTORIES = inProject('test/hosts/temporal/histories');
if (parseArgs({ options: { anew: { type: 'boolean' } } }).values.anew)
  rmSync(HISTORIES, { recursive: true, force: true });
mkdirSync(HISTORIES, { recursive: true });

const server = await startTemporal({ settings: { 'limit.historyCount.suggestContinueAsNew': 50 } });
const client = new Client({ connection: await Connection.connect({ address: server.address }) });
const folder = mkdtempSync(join(tmpdir(), 'unwind-'));
cpSync(inProject('test/hosts/temporal/samples'), join(folder, 'samples'), { recursive: true });
mkdirSync(join(folder, 'node_modules'));
symlinkSync(inProject(''), join(folder, 'node_modules/unwind'));

for (const [name, { tasks, keys, metadata = '{}', isPlain, input = {}, operate }] of Object.entries(SCENARIOS)) {
  const saved = join(HISTORIES, `${name}.json.gz`);
  if (existsSync(saved)) continue;
  const workflows = [join(folder, tasks ? `${name}.yaml` : 'samples')];
  if (tasks)
    writeFileSync(
      workflows[0],
      `document: { dsl: 1.0.3, namespace: tests, name: ${name}, version: 1.0.0, metadata: ${metadata} }\ndo: [ ${tasks} ]`,
    );
  const temporal = { address: server.address, taskQueue: name };
  const engine = await openEngine({ temporal, workflows, steps, codec: keys && aesGcmCodec(keys), log() {} });
  if (isPlain) await client.workflow.start(name, { taskQueue: name, workflowId: name });
  else await engine.start(name, input, { id: name });
  await operate?.(engine.run(name), workflows[0]);
  console.log(name, await engine.run(name).carryOn());
  await engine.close();

  // The server's list lags a little.
  await sleep(2000);
  const executions = [];
  const query = `TaskQueue = '${name}'`;
  for (const { execution } of (await client.workflowService.listWorkflowExecutions({ namespace: 'default', query }))
    .executions) {
    const history = await client.workflow.getHandle(execution.workflowId, execution.runId).fetchHistory();
    executions.push({ workflowId: execution.workflowId, history: JSON.parse(historyToJSON(history)) });
  }
  writeFileSync(saved, gzipSync(JSON.stringify(executions, withoutMachine)));
}
rmSync(folder, { recursive: true });
await client.connection.close();
await server.stop();
