import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test, vi } from 'vitest';
import { endsCommit, startRelay } from '../../../scripts/relay.js';
import { PostgresDatabase } from '../../../src/store/postgres/database.ts';
import { startUnwind } from '../../support/command.ts';
import { file } from '../../support/engine.ts';
import { usePostgres } from '../../support/postgres.ts';
import { hang, held, permanent } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies } from '../contract/shared.ts';

const server = usePostgres();
/** Tests wait for this to lapse. A shorter one could also lapse for a process that is only short of processor time. */
const LEASE = { lease: '6s' };
const RENEWED_OFTEN = { lease: '2s' };
const eventually = (look) => expect.poll(look);

/** An engine that reaches the server through a relay. `open` gives others, which reach it directly. */
async function behindRelay(options, parameters) {
  const relay = await startRelay(server.port);
  onTestFinished(relay.close);
  const direct = server.newAddress(parameters);
  const world = await server.setUp({ ...options, db: direct.replace(`:${server.port}/`, `:${relay.port}/`) });
  return { ...world, relay, open: (changes) => world.open({ db: direct, ...changes }) };
}

const STEPS = `import { appendFileSync } from 'node:fs';
export const reserve = () => 'held';
export const charge = (_, step) => new Promise((resolve) => {
  process.once('SIGCONT', () => resolve('pay-stale'));
  console.error('charging', step.idempotencyKey);
});
export const ship = () => console.error('shipping');
export const release = () => {}, refund = () => {};`;

/** Another process, whose run `one` is in the middle of its charge. */
async function chargingElsewhere(parameters) {
  const world = await server.setUp({ db: server.newAddress(parameters), workflows: saga(), replies: sagaReplies() });
  world.folder.write('steps.mjs', STEPS);
  const owner = startUnwind(['run', '0.yaml', '--steps', 'steps.mjs', '--db', world.db, '--id', 'one'], {
    cwd: world.folder.root,
  });
  await owner.printed(/charging \S+\n/);
  return { ...world, owner, key: /charging (\S+)/.exec(owner.output.stderr)[1] };
}

test("a killed process's run goes on elsewhere, under its key", async () => {
  const { engine, owner, key, callsOf, order } = await chargingElsewhere(LEASE);
  expect(await engine.run('one').show()).toMatchObject({ status: 'running', owned: true });
  owner.child.kill('SIGKILL');
  expect(await engine.run('one').result()).toBe('track-1');
  expect([order(), callsOf('charge')[0].key]).toEqual([['charge', 'ship'], key]);
});

test('a process that was paused past its lease records nothing and starts no attempt', async () => {
  const { engine, owner, query } = await chargingElsewhere(LEASE);
  owner.child.kill('SIGSTOP');
  expect(await engine.run('one').result()).toBe('track-1');
  const journal = await query('SELECT * FROM $schema.journal');
  owner.child.kill('SIGCONT');
  const { exit, stdout, stderr } = await owner.result;
  expect([exit, stdout.trim(), stderr]).toEqual([0, '"track-1"', expect.not.stringContaining('shipping')]);
  expect(await query('SELECT * FROM $schema.journal')).toEqual(journal);
});

test('after a clean stop the runs go on at once, however long the lease', async () => {
  const db = server.newAddress({ lease: '1h' });
  const { engine, open, start, called } = await server.setUp({
    db,
    workflows: saga(),
    replies: sagaReplies({ charge: [hang, 'pay-1'] }),
  });
  const { id } = await start();
  await called('charge');
  const other = await open();
  await engine.close({ grace: 0 });
  expect(await other.run(id).result()).toBe('track-1');
});

test('a process that is cut off stops its attempt, loses its run, and works again once it is back', async () => {
  const signals = [];
  const charge = (_, { signal }) => new Promise(() => signals.push(signal));
  const world = await behindRelay(
    { workflows: saga(), replies: sagaReplies({ charge: [charge, () => signals[0].aborted] }) },
    LEASE,
  );
  const run = await world.start();
  const result = run.result();
  await world.called('charge');
  const other = await world.open();
  world.relay.setSilent(true);
  await other.run(run.id).result();
  const charges = (await other.run(run.id).show()).attempts.filter(({ task }) => task.includes('charge'));
  // The second attempt says whether the first had been told to stop by then.
  expect(charges).toMatchObject([{ outcome: 'crashed' }, { outcome: 'succeeded', output: true }]);
  await world.logged(/did not renew its lease/);

  await other.close();
  world.relay.setSilent(false);
  expect(await result).toBe('track-1');
  expect(await (await world.start()).result()).toBe('track-1');
});

test('commits whose acknowledgements are lost take effect once', async () => {
  const counting = workflow(async (run) => {
    await run.steps.charge({}, { undo: 'refund' });
    let count = 0;
    while ((await run.receive('tick')) !== 'last') count++;
    await run.steps.ship({ count });
  });
  const world = await behindRelay({ workflows: { counting }, replies: sagaReplies({ ship: [permanent()] }) });
  let commits = 0;
  // Five in a row are more than the store repeats by itself.
  world.relay.loseAnswers((request) => endsCommit(request) && commits++ % 6 < (commits < 12 ? 5 : 1));
  const run = await world.start();
  // An event that waits behind a failing commit is refused, and is then known not to have been stored.
  const refused = (error) => error.code === 'unavailable' || Promise.reject(error);
  for (const data of [1, 2, 3, 'last']) while (await run.send({ type: 'tick', data }).catch(refused));
  await failureOf(run);
  expect(world.calls.map(({ step, input }) => [step, input?.count])).toEqual([
    ['charge', undefined],
    ['ship', 3],
    ['refund', undefined],
  ]);
  expect(commits).toBeGreaterThan(12);
});

test('dropped connections fail no call and repeat no step', async () => {
  const cutting = (output) => () => (world.relay.cut(), output);
  const world = await behindRelay({
    workflows: saga(),
    replies: { ...sagaReplies(), reserve: [cutting('held')], ship: [cutting('track-1')] },
  });
  for (let pass = 0; pass < 3; pass++) expect(await (await world.start()).result()).toBe('track-1');
  expect([world.calls.length, await world.engine.count({ status: 'completed' })]).toEqual([9, 3]);
});

test.each([false, true])(
  'runs wait through a restart of the server, and callers hear of it (crash: %s)',
  async (crash) => {
    const charge = held();
    const world = await server.setUp({
      db: server.newAddress({ lease: '1m' }),
      workflows: saga(),
      replies: sagaReplies({ charge: [charge] }),
    });
    const run = await world.start();
    const results = [run.result(), (await world.open({ resume: false })).run(run.id).result()];
    await world.called('charge');
    await server.restart({
      crash,
      async whileDown() {
        charge.release('pay-1');
        await world.logged(/Runs wait until it can/);
        await expect(world.start({}, { id: 'refused' })).rejects.toMatchObject({ code: 'unavailable' });
      },
    });
    expect(await Promise.all(results)).toEqual(['track-1', 'track-1']);
    expect([world.order(), await world.engine.count({})]).toEqual([['reserve', 'charge', 'ship'], 1]);
  },
);

test("a process whose clock is wrong goes by the server's", async () => {
  const { now } = Date;
  const wrong = vi.spyOn(Date, 'now').mockImplementation(() => now() - 3_600_000);
  onTestFinished(() => wrong.mockRestore());
  const world = await server.setUp({ workflows: file('do: [ { pause: { wait: 1h } } ]') });
  const { startedAt } = await (await world.start()).show();
  expect(Math.abs(Date.parse(startedAt) - now())).toBeLessThan(60_000);
});

test('an idle process with waiting runs makes a few queries for each renewal of its lease', async () => {
  const world = await server.setUp({
    db: server.newAddress(RENEWED_OFTEN),
    workflows: file('do: [ { pause: { wait: 1h } } ]'),
    maxResidentRuns: 0,
  });
  await Promise.all(Array.from({ length: 20 }, () => world.start()));
  await eventually(() => world.query('SELECT FROM $schema.runs WHERE owner IS NOT NULL')).toEqual([]);
  const queries = vi.spyOn(PostgresDatabase.prototype, 'query');
  onTestFinished(() => queries.mockRestore());
  await eventually(
    () => queries.mock.calls.filter(([, text]) => text.includes('SET lease_until')).length,
  ).toBeGreaterThanOrEqual(4);
  expect(queries.mock.calls.length).toBeLessThan(20);
});

test('error types and names that are too long for a B-tree are stored all the same', async () => {
  const long = Array.from({ length: 1000 }, () => Math.random().toString(36).slice(2)).join('');
  const failing = workflow((run) =>
    run.steps.charge({ text: '\0 \ud800' }, { dependency: { name: long, concurrency: 1 } }),
  );
  const world = await server.setUp({
    workflows: { failing },
    replies: { charge: [permanent(long)] },
  });
  const run = await world.start();
  const { type } = await failureOf(run);
  expect(type).toContain(long.slice(0, 100));
  expect([await world.engine.count({ errorType: type }), (await run.show()).attempts[0].input]).toEqual([
    1,
    { text: '\0 \ud800' },
  ]);
});

test('commits and renewals wait for the disk, even where the role has turned that off', async () => {
  const options = '-c synchronous_commit=off';
  const world = await server.setUp({
    db: server.newAddress({ options, ...LEASE }),
    workflows: saga(),
    replies: sagaReplies(),
  });
  const watch = (table, event) =>
    `CREATE TRIGGER watch AFTER ${event} ON $schema.${table} FOR EACH STATEMENT EXECUTE FUNCTION $schema.note();`;
  await world.query(`CREATE TABLE public.settings (written text, setting text);
    CREATE FUNCTION $schema.note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
      INSERT INTO public.settings VALUES (TG_TABLE_NAME || '' '' || TG_OP, current_setting(''synchronous_commit'')); RETURN NULL; END';
    ${watch('owners', 'INSERT OR UPDATE OF lease_until')} ${watch('journal', 'INSERT')}`);
  await (await world.start()).result();
  await eventually(() => world.query('SELECT DISTINCT * FROM public.settings ORDER BY 1, 2')).toEqual(
    ['journal INSERT', 'owners INSERT', 'owners UPDATE'].map((written) => ({ written, setting: 'on' })),
  );
});
