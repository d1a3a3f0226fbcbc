// A Temporal server on loopback, for tests and benchmarks.
// As a command, it runs another with the server up: node scripts/temporal.js COMMAND... ({address} is replaced)
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { findProgram } from './programs.js';

/** Keeps the server and its UI from looking for new versions. */
export const QUIET = { TEMPORAL_VERSION_CHECK_DISABLED: '1', TEMPORAL_NOTIFY_ON_NEW_VERSION: 'false' };

const SETTINGS = {
  // Without these, no timer is shorter than a second, and no step than a tenth of one.
  'history.timerProcessorMaxTimeShift': '10ms',
  'history.transferProcessorMaxPollRPS': 1000,
  // One partition spares a short-lived worker a wait.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

/** Whether the socket could take its port. */
const binds = (socket) =>
  once(socket, 'listening').then(
    () => true,
    (error) => error.code !== 'EADDRINUSE' && Promise.reject(error),
  );

/**
 * A TCP port that stays free until its server listens, and while that restarts. It is below the range from which the
 * system hands out ports, and this process holds the UDP port of the same number to keep other callers off it.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const reservation = createSocket('udp4').bind(port, '127.0.0.1').unref();
    const probe = (await binds(reservation)) && createServer().listen(port, '127.0.0.1');
    if (probe && (await binds(probe))) return once(probe.close(), 'close').then(() => port);
    reservation.close();
  }
}

/** `settings` are the server's dynamic configuration. */
export async function startTemporal({ settings = {}, args = [], port } = {}) {
  port ??= await freePort();
  const configuration = Object.entries({ ...SETTINGS, ...settings }).flatMap(([name, value]) => [
    '--dynamic-config-value',
    `${name}=${JSON.stringify(value)}`,
  ]);
  const place = ['--ip', '127.0.0.1', '--port', String(port)];
  const server = spawn(
    findProgram('temporal'),
    ['server', 'start-dev', '--headless', '--log-level', 'never', ...place, ...configuration, ...args],
    // The server is short-lived, so it can trade memory for less garbage collection.
    { env: { GOGC: '400', ...process.env, ...QUIET }, stdio: ['ignore', 'pipe', 'inherit'] },
  );
  const kill = () => server.kill('SIGKILL');
  const closed = once(server, 'close').finally(() => process.off('exit', kill));
  process.on('exit', kill);
  for await (const line of createInterface(server.stdout)) {
    if (!line.includes(`:${port}`)) continue;
    server.stdout.resume();
    return { address: `127.0.0.1:${port}`, port, stop: () => (kill(), closed) };
  }
  throw new Error('the Temporal server ended before it was ready');
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { address } = await startTemporal();
  const [command, ...args] = process.argv.slice(2).map((word) => word.replaceAll('{address}', address));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  const [status] = await once(spawn(command, args, { stdio: 'inherit' }), 'close');
  process.exit(status ?? 1);
}
