// DBOS on a private PostgreSQL cluster with default durability (fsync and synchronous_commit on).
// node dbos.js [--pool 10]
import { parseArgs } from 'node:util';
import { DBOS } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
import { url } from '../checkout/postgres.js';
import { checkout, makeSteps, measure, versionOf } from './harness.js';

const { pool } = parseArgs({ options: { pool: { type: 'string', default: '10' } } }).values;

async function query(sql) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows[0];
}
const server = await query(`SELECT current_setting('server_version') AS postgres,
  current_setting('fsync') AS fsync, current_setting('synchronous_commit') AS "synchronousCommit"`);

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
