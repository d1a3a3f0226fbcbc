// Temporal against its dev server on a SQLite file. The CLI comes from $TEMPORAL_BIN, else PATH.
// node temporal.js [--local] [--stock]
// --local uses local activities; --stock drops all the server and worker tuning below.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import net from 'node:net';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { Client } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import {
  HOST,
  IN_FLIGHT,
  PORT,
  dir,
  eventually,
  makeSteps,
  measure,
  provision,
  startServer,
  versionOf,
} from './harness.js';

const flag = { type: 'boolean', default: false };
const { local, stock } = parseArgs({ options: { local: flag, stock: flag } }).values;
const cli = process.env.TEMPORAL_BIN ?? 'temporal';
const here = path.dirname(fileURLToPath(import.meta.url));

// Bundle ahead of time, as advised for production, so that webpack is not in the figures.
const codePath = path.join(dir, 'bundle.js');
let server;
provision(() => {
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

const serverTuning = [
  ...['journal_mode=WAL', 'synchronous=FULL'].flatMap((pragma) => ['--sqlite-pragma', pragma]),
  ...[
    'system.enableEagerWorkflowStart=true',
    'system.enableActivityEagerExecution=true',
    'history.transferProcessorMaxPollRPS=1000',
    'matching.numTaskqueueReadPartitions=1',
    'matching.numTaskqueueWritePartitions=1',
  ].flatMap((value) => ['--dynamic-config-value', value]),
];
const workerTuning = {
  maxConcurrentWorkflowTaskExecutions: 2 * IN_FLIGHT,
  maxConcurrentActivityTaskExecutions: 2 * IN_FLIGHT,
  workflowTaskPollerBehavior: { type: 'autoscaling' },
  activityTaskPollerBehavior: { type: 'autoscaling' },
};

startServer(
  cli,
  [
    'server',
    'start-dev',
    '--db-filename',
    'temporal.db',
    '--headless',
    '--ip',
    HOST,
    '--log-level',
    'never',
    '--port',
    `${PORT}`,
    '--http-port',
    `${PORT + 1}`,
    '--metrics-port',
    `${PORT + 2}`,
    ...(stock ? [] : serverTuning),
  ],
  {
    stdio: ['ignore', 'ignore', 2],
    env: { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' }, // or the server calls home
  },
);
await eventually(async () => {
  const socket = net.connect(PORT, HOST);
  await once(socket, 'connect');
  socket.destroy();
});

Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
const connection = await eventually(() => NativeConnection.connect({ address: `${HOST}:${PORT}` }));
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
