// Temporal against its dev server on a SQLite file. It needs no packages but the project's own.
// node temporal.js [--local] [--stock]
// --local uses local activities; --stock drops all the server and worker tuning.
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Client } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { IN_FLIGHT, dir, eventually, makeSteps, measure, provision, versionOf } from '../checkout/harness.js';
import { cli, startDevServer } from '../temporal/server.js';

const flag = { type: 'boolean', default: false };
const { local, stock } = parseArgs({ options: { local: flag, stock: flag } }).values;
const here = path.dirname(fileURLToPath(import.meta.url));

// Bundle ahead of time, as advised for production, so that webpack is not in the figures.
const codePath = path.join(dir, 'bundle.js');
let server;
await provision(() => {
  server = execFileSync(cli, ['--version'], { encoding: 'utf8' }).trim();
  execFileSync(
    process.execPath,
    [
      '-e',
      `
    const { bundleWorkflowCode, DefaultLogger } = require('@temporalio/worker');
    bundleWorkflowCode({ workflowsPath: process.argv[1], logger: new DefaultLogger('ERROR') })
      .then(({ code }) => require('node:fs').writeFileSync(process.argv[2], code));
  `,
      path.join(here, 'temporal-workflows.js'),
      codePath,
    ],
    { cwd: here },
  );
});

const workerTuning = {
  maxConcurrentWorkflowTaskExecutions: 2 * IN_FLIGHT,
  maxConcurrentActivityTaskExecutions: 2 * IN_FLIGHT,
  workflowTaskPollerBehavior: { type: 'autoscaling' },
  activityTaskPollerBehavior: { type: 'autoscaling' },
};

const address = await startDevServer({ stock });
Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
const connection = await eventually(() => NativeConnection.connect({ address }));
const client = new Client({ connection }); // eager start needs the worker's own connection
const taskQueue = 'checkout';
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowBundle: { codePath },
  activities: makeSteps((message) => ApplicationFailure.nonRetryable(message)),
  ...(stock ? {} : workerTuning),
});
const running = worker.run();

const count = async (status) => (await client.workflow.count(`ExecutionStatus = '${status}'`)).count;
await measure({
  peer: `temporal-${local ? 'local-activities' : 'activities'}${stock ? '-stock' : ''}`,
  version: versionOf('@temporalio/worker'),
  run: (order) =>
    client.workflow
      .execute(local ? 'withLocalActivities' : 'withActivities', {
        taskQueue,
        workflowId: `order-${order}`,
        args: [order],
        requestEagerStart: !stock,
      })
      .catch((error) => Promise.reject(error.cause?.cause ?? error.cause ?? error)),
  stored: async () => ({ completed: await count('Completed'), failed: await count('Failed') }),
  async stop() {
    worker.shutdown();
    await running;
  },
  extra: { server },
});
