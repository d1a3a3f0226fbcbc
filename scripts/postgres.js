// A PostgreSQL server and a PgBouncer on loopback, for tests and benchmarks.
// As a command, it runs another with the server up: node scripts/postgres.js COMMAND... ({url} is replaced)
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { environmentFor, findProgram } from './programs.js';
import { freePort } from './temporal.js';

const USER = 'unwind';

/** Neither server runs as root, so under root they run as `nobody`. */
function privateFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'unwind-postgres-'));
  if (process.getuid?.() !== 0) return { cwd: folder };
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  chownSync(folder, uid, gid);
  return { cwd: folder, uid, gid };
}

/** Resolves, with the way to stop it, when the server logs that it is `ready`. */
async function serve(program, args, options, ready, exitSignal) {
  const server = spawn(program, args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
  const kill = () => server.kill(exitSignal);
  const exited = once(server, 'exit').finally(() => process.off('exit', kill));
  process.on('exit', kill);
  const lines = [];
  for await (const line of createInterface(server.stderr)) {
    lines.push(line);
    if (!ready.test(line)) continue;
    server.stderr.resume();
    return (signal = exitSignal) => (server.kill(signal), exited);
  }
  throw new Error(`${program} ended before it was ready:\n${lines.join('\n')}`);
}

/** `settings` are the server's configuration. `rules` are lines of pg_hba.conf, before one that trusts every user. */
export async function startPostgres({ settings = {}, rules = [] } = {}) {
  const postgres = realpathSync(findProgram('postgres'));
  const options = privateFolder();
  const remove = () => rmSync(options.cwd, { recursive: true, force: true, maxRetries: 5 });
  process.on('exit', remove);
  const initdb = ['-D', 'data', '-U', USER, '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
  execFileSync(join(dirname(postgres), 'initdb'), initdb, options);
  writeFileSync(join(options.cwd, 'data/pg_hba.conf'), [...rules, 'host all all 127.0.0.1/32 trust\n'].join('\n'));

  const port = await freePort();
  const configuration = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  const args = ['-D', 'data', '-h', '127.0.0.1', '-p', `${port}`, '-k', '', ...configuration];
  const start = () => serve(postgres, args, options, /ready to accept (read-only )?connections/, 'SIGQUIT');
  let halt = await start();
  return {
    port,
    url: `postgres://${USER}@127.0.0.1:${port}/postgres`,
    dataFolder: join(options.cwd, 'data'),
    /** With `crash` the server must recover from its log. It stays down until `whileDown` has resolved. */
    async restart({ crash = false, whileDown } = {}) {
      await halt(crash ? 'SIGQUIT' : 'SIGINT');
      await whileDown?.();
      halt = await start();
    },
    async stop() {
      await halt();
      process.off('exit', remove);
      remove();
    },
  };
}

/** A pooler in transaction mode, in front of the server on `port`. */
export async function startPgBouncer(server, { poolSize = 4 } = {}) {
  const options = { ...privateFolder(), env: environmentFor('pgbouncer') };
  const port = await freePort();
  writeFileSync(join(options.cwd, 'users.txt'), `"${USER}" ""\n`);
  const settings = {
    listen_addr: '127.0.0.1',
    listen_port: port,
    unix_socket_dir: '',
    auth_type: 'trust',
    auth_file: 'users.txt',
    pool_mode: 'transaction',
    default_pool_size: poolSize,
    max_client_conn: 500,
    // This finds any reliance on a connection's state.
    server_round_robin: 1,
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}`);
  const ini = ['[databases]', `* = host=127.0.0.1 port=${server.port}`, '[pgbouncer]', ...lines];
  writeFileSync(join(options.cwd, 'pgbouncer.ini'), ini.join('\n'));
  const halt = await serve(findProgram('pgbouncer'), ['pgbouncer.ini'], options, /process up/, 'SIGKILL');
  const stop = () => halt().then(() => rmSync(options.cwd, { recursive: true, force: true }));
  return { port, url: `postgres://${USER}@127.0.0.1:${port}/postgres`, stop };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { url, stop } = await startPostgres();
  const [command, ...args] = process.argv.slice(2).map((word) => word.replaceAll('{url}', url));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  const [status] = await once(spawn(command, args, { stdio: 'inherit' }), 'close');
  await stop();
  process.exit(status ?? 1);
}
