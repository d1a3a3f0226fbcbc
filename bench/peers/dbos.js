// DBOS on a private PostgreSQL cluster with default durability (fsync and synchronous_commit on).
// node dbos.js [--pool 10]
// PostgreSQL comes from $PG_BIN, else PATH. Under root it runs as $PG_OS_USER (default: nobody).
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { DBOS } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
import {
  HOST,
  PORT,
  checkout,
  dir,
  eventually,
  makeSteps,
  measure,
  provision,
  startServer,
  versionOf,
} from './harness.js';

const { pool } = parseArgs({ options: { pool: { type: 'string', default: '10' } } }).values;
const binary = (name) => path.join(process.env.PG_BIN ?? '', name);
const url = `postgresql://bench@${HOST}:${PORT}/postgres`;

const owner = {};
provision(() => {
  if (process.getuid() === 0) {
    const id = (flag) => Number(execFileSync('id', [flag, process.env.PG_OS_USER ?? 'nobody']));
    Object.assign(owner, { uid: id('-u'), gid: id('-g') });
    fs.chownSync(dir, owner.uid, owner.gid);
  }
  execFileSync(binary('initdb'), ['-D', 'data', '-U', 'bench', '-A', 'trust', '-E', 'UTF8', '--no-locale'], {
    cwd: dir,
    ...owner,
  });
});
startServer(
  binary('postgres'),
  ['-D', 'data', '-h', HOST, '-p', `${PORT}`, '-k', '', '-c', 'log_min_messages=panic'],
  owner,
);

async function query(sql) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows[0];
}
const server = await eventually(() =>
  query(`SELECT current_setting('server_version') AS postgres,
  current_setting('fsync') AS fsync, current_setting('synchronous_commit') AS "synchronousCommit"`),
);

const steps = makeSteps(); // DBOS does not retry a step unless asked to
const workflow = DBOS.registerWorkflow(
  (order) => checkout((name) => DBOS.runStep(() => steps[name](order), { name })),
  { name: 'checkout' },
);
const quiet = () => {};
DBOS.setConfig({
  name: 'bench',
  systemDatabaseUrl: url,
  systemDatabasePoolSize: Number(pool),
  enableOTLP: false,
  logger: { debug: quiet, info: quiet, warn: quiet, error: quiet },
});
await DBOS.launch();

await measure({
  peer: 'dbos',
  version: versionOf('@dbos-inc/dbos-sdk'),
  run: (order) => DBOS.withNextWorkflowID(`order-${order}`, () => workflow(order)),
  stored: () =>
    query(`SELECT count(*) FILTER (WHERE status = 'SUCCESS')::int AS completed,
    count(*) FILTER (WHERE status = 'ERROR')::int AS failed FROM dbos.workflow_status`),
  stop: () => DBOS.shutdown(),
  extra: { pool: Number(pool), ...server },
});
