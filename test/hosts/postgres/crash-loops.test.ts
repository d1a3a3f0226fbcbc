import { readFileSync } from 'node:fs';
import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PostgresDatabase } from '../../../src/store/postgres/database.ts';
import { startNode, unwind } from '../../support/command.ts';
import { scratchFolder } from '../../support/folder.ts';
import { usePostgres } from '../../support/postgres.ts';

const server = usePostgres();
const eventually = (look) => expect.poll(look);

const APP = `import { appendFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { openEngine } from 'unwind';
import { die } from './helper.mjs';
const charge = (input) => (appendFileSync('ledger', input.name + ';'), input.kills ? die() : setTimeout(20));
const engine = await openEngine({ db: process.env.UNWIND_DB, workflows: ['order.mjs'], steps: { charge } });
const runs = await Promise.all(
  ['good', 'bad', 'other'].map((name) => engine.start('order', { name, bad: name === 'bad' }, process.env.NEW_IDS ? {} : { id: name })),
);
console.log(JSON.stringify(await Promise.all(runs.map((run) => run.carryOn()))));
await engine.close();`;

/** Replicas have no lasting disk, so each process has only the database to go by. */
function application(body, env = {}) {
  const db = server.newAddress();
  const folder = scratchFolder({
    'app.mjs': APP,
    'helper.mjs': `export const die = () => { process.kill(process.pid, 'SIGKILL'); for (;;); };`,
    'order.mjs': `import { workflow } from 'unwind/workflow';
      import { die } from './helper.mjs';
      export const order = workflow(async (run, input) => { ${body} });`,
  });
  const options = { cwd: folder.root, env: { UNWIND_DB: db, ...env } };
  return {
    ...folder,
    show: async (id) => JSON.parse((await unwind(['show', id, '--json', '--db', db], options)).stdout),
    /** Starts it again after each death. The lease is ended here, which saves waiting for that. */
    async restart() {
      for (let deaths = 0; deaths <= 6; deaths++) {
        const { signal, stdout, stderr } = await startNode(['app.mjs'], options).result;
        if (!signal) return { deaths, statuses: stdout ? JSON.parse(stdout) : stderr };
        await server.query(db, "UPDATE $schema.owners SET lease_until = now() - interval '1 second'");
      }
      return 'it never lived';
    },
  };
}

const CONTAINED = { deaths: 5, statuses: ['completed', 'blocked', 'completed'] };

test('code that kills the process after a step blocks its own run, until it is corrected', async () => {
  const app = application('await run.steps.charge(input); if (input.bad) die(); await run.steps.charge({ name: 1 });');
  expect(await app.restart()).toEqual(CONTAINED);
  expect(await app.show('bad')).toMatchObject({ error: { type: 'urn:unwind:error:crash-loop' }, incidents: [] });
  expect(readFileSync(app.path('ledger'), 'utf8').match(/bad/g)).toHaveLength(3);

  app.write('helper.mjs', 'export const die = () => {};');
  expect(await app.restart()).toEqual({ deaths: 0, statuses: ['completed', 'completed', 'completed'] });
});

test('a first reaction that kills the process is blocked, though the run had no row and gets a new id', async () => {
  const app = application('if (input.bad) die(); await run.steps.charge(input);', { NEW_IDS: '1' });
  expect(await app.restart()).toEqual(CONTAINED);
});

test('a step that kills the process is run alone, and then blocks its run with its outcome unknown', async () => {
  const app = application('await run.steps.charge({ ...input, kills: input.bad });');
  expect(await app.restart()).toEqual(CONTAINED);
  expect(JSON.stringify((await app.show('bad')).incidents)).toMatch(/even when it ran alone/);
  // The others can be lost with the first two crashes, and never after they have run alone.
  const charged = readFileSync(app.path('ledger'), 'utf8').split(';');
  for (const name of ['good', 'other']) expect(charged.filter((one) => one === name).length).toBeLessThanOrEqual(3);
});

const REPLICA = `import { openEngine } from 'unwind';
const engine = await openEngine({ db: process.env.UNWIND_DB, workflows: ['order.mjs'] });
if (process.env.STARTS) await engine.start('order', {}, { id: 'bad' }).then(() => engine.close());`;

test('a run that hangs replicas in turn on an event is blocked, and the event is kept', async () => {
  const db = server.newAddress({ lease: '1s' });
  // The hang ends when the test kills the process, or by itself if the test has been killed.
  const folder = scratchFolder({
    'replica.mjs': REPLICA,
    'order.mjs': `import { workflow } from 'unwind/workflow';
      const fs = process.getBuiltinModule('node:fs');
      export const order = workflow(async (run) => {
        const data = await run.receive('go');
        if (!process.env.HANGS) return data;
        fs.writeSync(1, 'hung');
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 90_000);
        process.exit(1);
      });`,
  });
  const replica = (env) => startNode(['replica.mjs'], { cwd: folder.root, env: { UNWIND_DB: db, ...env } });
  const world = await server.setUp({ db, workflows: [] });
  await replica({ STARTS: '1' }).result;
  const run = world.engine.run('bad');
  await run.send({ type: 'go', data: 'kept' });

  const replicas = Array.from({ length: 6 }, () => replica({ HANGS: '1' }));
  await expect.poll(() => run.show()).toMatchObject({ error: { title: 'CrashLoop' } });
  // On a slow machine a lease can lapse before the first hang, which is then watched too.
  expect(replicas.filter(({ output }) => output.stdout.includes('hung')).length).toBeOneOf([4, 5]);

  for (const { child } of replicas) child.kill('SIGKILL');
  await Promise.all(replicas.map(({ result }) => result));
  await run.retry();
  replica();
  await eventually(() => run.show()).toMatchObject({ status: 'completed', output: 'kept' });
});

/** Counts the writes of this process's markers. */
function markerWrites() {
  const query = vi.spyOn(PostgresDatabase.prototype, 'query');
  onTestFinished(() => query.mockRestore());
  return () => query.mock.calls.filter(([, text]) => text.includes('SET marker')).length;
}

async function addDeadOwner({ query }, id, mark) {
  await query("INSERT INTO $schema.owners VALUES ($1, now() - interval '1 second', $2)", [id, mark]);
  await eventually(() => query('SELECT FROM $schema.owners WHERE id = $1', [id])).toEqual([]);
}

const twoSteps = workflow(async (run) => [await run.steps.charge(), await run.steps.charge()]);

test('no marker is written until an owner has died, and then new runs share a few', async () => {
  const writes = markerWrites();
  const world = await server.setUp({ workflows: { test: twoSteps }, replies: { charge: [() => 1] } });
  const runMany = (engine) =>
    Promise.all(Array.from({ length: 50 }, async () => (await engine.start('test')).result()));
  await runMany(world.engine);
  await (await world.open()).close();
  expect([writes(), await world.query('SELECT FROM $schema.workflow_crashes')]).toEqual([0, []]);

  await addDeadOwner(world, 'killed');
  await runMany(await world.open());
  expect(writes()).toBeGreaterThan(0);
  expect(writes()).toBeLessThan(20);
  expect(await world.query('SELECT FROM $schema.owners WHERE marker IS NOT NULL')).toEqual([]);
});

test('under the marker, a command leaves its table in the commit that records the reaction to it', async () => {
  const listens = workflow(async (run) => run.receive('go'));
  const world = await server.setUp({ workflows: { test: listens } });
  const { id } = await world.start();
  await world.engine.close();
  await world.query("INSERT INTO $schema.owners VALUES ('killed', now() - interval '1 second')");
  const engine = await world.open();
  await world.query(`CREATE TABLE $schema.writes (name text, commit bigint);
    CREATE FUNCTION $schema.note() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO $schema.writes VALUES (TG_TABLE_NAME, txid_current()); RETURN NULL; END';
    CREATE TRIGGER note AFTER DELETE ON $schema.commands FOR EACH ROW EXECUTE FUNCTION $schema.note();
    CREATE TRIGGER note AFTER INSERT ON $schema.journal FOR EACH ROW EXECUTE FUNCTION $schema.note()`);
  const writes = markerWrites();

  await engine.run(id).send({ type: 'go', data: 1 });
  expect(await engine.run(id).show()).toMatchObject({ status: 'completed', output: 1 });
  expect(writes()).toBe(4);
  expect(
    await world.query('SELECT array_agg(name ORDER BY name)::text AS names FROM $schema.writes GROUP BY commit'),
  ).toEqual([{ names: '{commands,journal}' }]);
});

test('an outage that outlasts the lease is no death, and counts against no step', async () => {
  const writes = markerWrites();
  const world = await server.setUp({
    db: server.newAddress({ lease: '2s' }),
    workflows: { test: twoSteps },
    replies: { charge: [() => new Promise(() => {}), () => 1] },
  });
  const run = await world.start();
  await world.called('charge');
  await server.restart({ whileDown: () => world.logged(/did not renew its lease/) });
  expect(await run.result()).toEqual([1, 1]);
  expect([writes(), await world.query('SELECT FROM $schema.workflow_crashes')]).toEqual([0, []]);
  const journal = await world.query("SELECT convert_from(entries, 'UTF8') AS text FROM $schema.journal");
  expect(journal.map(({ text }) => text).join()).toContain('"bystander":true');
});
