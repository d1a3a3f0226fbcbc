import { once } from 'node:events';
import net from 'node:net';
import { findProgram } from '../../scripts/programs.js';
import { QUIET } from '../../scripts/temporal.js';
import { eventually, HOST, PORT, startServer } from '../checkout/harness.js';

const TUNING = [
  ...['journal_mode=WAL', 'synchronous=FULL'].flatMap((pragma) => ['--sqlite-pragma', pragma]),
  ...[
    'system.enableEagerWorkflowStart=true',
    'system.enableActivityEagerExecution=true',
    'history.transferProcessorMaxPollRPS=1000',
    'matching.numTaskqueueReadPartitions=1',
    'matching.numTaskqueueWritePartitions=1',
  ].flatMap((value) => ['--dynamic-config-value', value]),
];

export const cli = findProgram('temporal');

/** Temporal's dev server on a SQLite file, as one of the harness's processes. Gives its address. */
export async function startDevServer({ stock = false } = {}) {
  const ports = ['--port', PORT, '--http-port', PORT + 1, '--metrics-port', PORT + 2].map(String);
  const settings = ['--db-filename', 'temporal.db', '--headless', '--ip', HOST, '--log-level', 'never', ...ports];
  startServer(cli, ['server', 'start-dev', ...settings, ...(stock ? [] : TUNING)], {
    stdio: ['ignore', 'ignore', 2],
    env: { ...process.env, ...QUIET },
  });
  await eventually(async () => {
    const socket = net.connect(PORT, HOST);
    await once(socket, 'connect');
    socket.destroy();
  });
  return `${HOST}:${PORT}`;
}
