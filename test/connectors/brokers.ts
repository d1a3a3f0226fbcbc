// Real brokers on loopback. In each, ali may use what is below `shop`, with the password baba.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { findProgram } from '../../scripts/programs.js';
import { freePort } from '../../scripts/temporal.js';

/** Runs a program in a group of its own, and resolves once it has printed `ready`. */
async function launch(program, args, ready, options = {}) {
  const child = spawn(program, args, { detached: true, stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const exited = once(child, 'exit');
  let output = '';
  await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => ready.test((output += text)) && resolve());
    exited.then(() => reject(new Error(`${program} did not start:\n${output}`)), reject);
  });
  return async () => {
    process.kill(-child.pid, 'SIGKILL');
    await exited;
  };
}

async function broker(start) {
  const folder = mkdtempSync(join(tmpdir(), 'unwind-broker-'));
  const write = (name, lines) => writeFileSync(join(folder, name), `${lines.join('\n')}\n`) ?? join(folder, name);
  const port = await freePort();
  const stops = await start({ folder, port, write });
  return {
    port,
    async stop() {
      for (const stop of stops) await stop();
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

export const startMosquitto = () =>
  broker(async ({ port, write }) => {
    const salt = Buffer.from('twelve bytes');
    const hash = createHash('sha512').update('baba').update(salt).digest('base64');
    const configuration = write('mosquitto.conf', [
      `listener ${port} 127.0.0.1`,
      `user ${userInfo().username}`,
      `password_file ${write('passwords', [`ali:$6$${salt.toString('base64')}$${hash}`])}`,
      `acl_file ${write('rules', ['user ali', 'topic readwrite shop/#'])}`,
    ]);
    return [await launch(findProgram('mosquitto'), ['-c', configuration], /version \S+ running/)];
  });

export const startNats = () =>
  broker(async ({ port, write }) => {
    const user = '{ user: ali, password: baba, permissions: { publish: "shop.>", subscribe: "shop.>" } }';
    const configuration = write('nats.conf', [`listen: "127.0.0.1:${port}"`, `authorization { users: [ ${user} ] }`]);
    return [await launch(findProgram('nats-server'), ['-c', configuration], /Server is ready/)];
  });

export const startRabbitMq = () =>
  broker(async ({ folder, port, write }) => {
    const program = findProgram('rabbitmq-server');
    const rules = ['configure', 'read', 'write'].map(
      (right) => `default_permissions.${right} = ^(shop|unwind-|amq\\.default)`,
    );
    const settings = [
      `listeners.tcp.1 = 127.0.0.1:${port}`,
      'distribution.listener.interface = 127.0.0.1',
      'default_user = ali',
      'default_pass = baba',
    ];
    const env = {
      PATH: [dirname(program), process.env.PATH].join(delimiter),
      HOME: folder,
      LANG: 'C.UTF-8',
      // Erlang's port mapper would otherwise listen on every interface, and outlive the tests.
      ERL_EPMD_ADDRESS: '127.0.0.1',
      ERL_EPMD_PORT: String(await freePort()),
      RABBITMQ_DIST_PORT: String(await freePort()),
      RABBITMQ_NODENAME: 'tests@localhost',
      RABBITMQ_CONFIG_FILE: write('rabbitmq.conf', [...settings, ...rules]),
      RABBITMQ_ENABLED_PLUGINS_FILE: write('plugins', ['[].']),
      RABBITMQ_MNESIA_BASE: folder,
      RABBITMQ_LOG_BASE: folder,
      RABBITMQ_LOGS: '-',
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+S 1 +sbwt none +sbwtdcpu none +sbwtdio none',
    };
    const stopMapper = await launch('epmd', ['-d'], /epmd running/, { env });
    const stopServer = await launch(program, [], /Server startup complete/, { env, cwd: folder }).catch(
      async (error) => {
        await stopMapper();
        throw error;
      },
    );
    return [stopServer, stopMapper];
  });
