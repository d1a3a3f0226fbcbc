// OpenWorkflow on its SQLite backend. Needs node:sqlite, so Node 22.13 or later.
// node openworkflow.js [--stock]
// --stock is the documented way: worker.start() and handle.result(). Both sleep between polls
// (result() for a fixed second), so it mostly measures timers. The default takes the sleeps out to
// show the engine's best case: it ticks a worker by hand and is told when the final write commits.
import path from 'node:path';
import { parseArgs } from 'node:util';
import { OpenWorkflow } from 'openworkflow';
import { BackendSqlite } from 'openworkflow/sqlite';
import { IN_FLIGHT, checkout, dir, makeSteps, measure, versionOf } from './harness.js';

const { stock } = parseArgs({ options: { stock: { type: 'boolean', default: false } } }).values;
const backend = BackendSqlite.connect(path.join(dir, 'openworkflow.db'));
const client = new OpenWorkflow({ backend });

const steps = makeSteps();
const retryPolicy = { maximumAttempts: 1 };
const workflow = client.defineWorkflow({ name: 'checkout' }, ({ input, step }) =>
  checkout((name) => step.run({ name, retryPolicy }, () => steps[name](input))),
);

async function polling() {
  const worker = client.newWorker({ concurrency: IN_FLIGHT });
  await worker.start();
  return { run: async (order) => (await workflow.run(order)).result(), stop: () => worker.stop() };
}

function ticking() {
  const waiting = new Map();
  for (const method of ['completeWorkflowRun', 'failWorkflowRun']) {
    const original = backend[method].bind(backend);
    backend[method] = async (params) => {
      const row = await original(params);
      setImmediate(waiting.get(row.input), row);
      waiting.delete(row.input);
      return row;
    };
  }
  return {
    async run(order) {
      const ended = new Promise((resolve) => waiting.set(order, resolve));
      await workflow.run(order);
      await client.newWorker({ concurrency: 1 }).tick();
      const row = await ended;
      if (row.status === 'failed') throw new Error(row.error.message);
      return row.output;
    },
  };
}

await measure({
  peer: stock ? 'openworkflow-stock' : 'openworkflow-no-polling',
  version: versionOf('openworkflow'),
  ...(stock ? await polling() : ticking()),
  async stored() {
    const { completed, failed } = await backend.countWorkflowRuns();
    return { completed, failed };
  },
  extra: { ...backend.db.prepare('PRAGMA synchronous').get() }, // 2 is FULL
});
