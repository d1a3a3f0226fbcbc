import { randomBytes } from 'node:crypto';
import { aesGcmCodec, defineStep, openEngine } from 'unwind';
import { explore, openTestEngine } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { describe, expect, test, vi } from 'vitest';
import { startNode } from '../../support/command.ts';
import { file, setUp as setUpOnSqlite } from '../../support/engine.ts';
import { scratchFolder } from '../../support/folder.ts';
import { usePostgres } from '../../support/postgres.ts';
import { held, permanent, throttled } from '../../support/steps.ts';
import { poolOn, schemaOf } from './application.ts';
import { commitProxy } from './commit-proxy.ts';

const DEBIT = file('do: [ { debit: { call: debit } } ]');
const SAGA = file(`
do:
  - debit: { call: debit, undo: [ { credit: { call: credit } } ] }
  - ship: { call: ship }`);
const sagaIn = (run) => run.steps.debit({}, { undo: 'credit' }).then(() => run.steps.ship({}));
const SAGA_IN_CODE = { test: workflow(sagaIn) };
const until = (check) => vi.waitFor(check, { timeout: 90_000 });

const direct = usePostgres();
const pooled = usePostgres({ pooled: true });

/**
 * `debit` and `credit` each add a row to a ledger. `after` is the rest of the debit, and `reach` gives the engine's way
 * to the database.
 */
async function bank(server, { after = () => {}, options = {}, lease, reach = (db) => db, ...given } = {}) {
  const db = server.newAddress(lease && { lease });
  const table = `ledger_${schemaOf(db)}`;
  await server.query(db, `CREATE TABLE ${table} (n serial, run text, amount integer)`);
  const add = (step, amount) =>
    step.transaction.query(`INSERT INTO ${table} (run, amount) VALUES ($1, $2) RETURNING n`, [step.runId, amount]);
  const steps = {
    debit: defineStep({ transaction: true, ...options }, async (_, step) => {
      const { rows } = await add(step, -5);
      return (await after(step, table)) ?? rows[0].n;
    }),
    credit: defineStep({ transaction: true }, async (_, step) => void (await add(step, 5))),
    ship: () => {},
    ...given.steps,
  };
  const world = await server.setUp({ workflows: DEBIT, ...given, steps, db: await reach(db) });
  const query = (...statement) => server.query(db, ...statement);
  const ledger = async () => (await query(`SELECT amount FROM ${table} ORDER BY n`)).map(({ amount }) => amount);
  return Object.assign(world, { address: db, table, query, ledger, steps });
}

/** The run's view once it has ended. No run here may end in doubt. */
async function ended(run) {
  await run.result().catch(() => {});
  const view = await run.show();
  expect(view.incidents).toEqual([]);
  return view;
}

describe.each([
  ['a workflow file', direct, SAGA],
  ['TypeScript through PgBouncer', pooled, SAGA_IN_CODE],
])('%s', (_, server, workflows) => {
  test.each(['lost', 'unacknowledged', 'delayed'])('a step and its undo happen once when COMMIT is %s', async (how) => {
    let proxy, cutUndo;
    const reach = async (db) => (proxy = await commitProxy(db)).address;
    const ship = () => ((cutUndo = proxy.atNextCommit(how)), Promise.reject(permanent()));
    const world = await bank(server, { workflows, reach, steps: { ship } });
    const cutStep = proxy.atNextCommit(how);
    const view = await ended(await world.start());
    for (const cut of [cutStep, cutUndo]) (await cut)?.deliver();
    expect([view.status, await world.ledger()]).toEqual(['faulted', [-5, 5]]);
  });

  test('a step that throws leaves nothing, and is not undone', async () => {
    const after = () => Promise.reject(new Error('a bug'));
    const world = await bank(server, {
      workflows,
      after,
      options: { retry: { delay: 1, limit: { attempt: { count: 2 } } } },
    });
    const view = await ended(await world.start());
    expect([view.error.detail, view.attempts.length, await world.ledger()]).toEqual(['a bug', 3, []]);
  });

  test.each(['timeout', 'cancel'])('a %s ends a statement that is running, and frees its locks', async (how) => {
    const sleeping = held();
    const after = (step, table) => (sleeping.release(), step.transaction.query(`LOCK ${table}; SELECT pg_sleep(600)`));
    const world = await bank(server, {
      workflows,
      after,
      options: { timeout: { after: how === 'cancel' ? '1m' : 500 } },
    });
    const run = await world.start();
    if (how === 'cancel') await sleeping().then(() => run.cancel());
    expect([(await ended(run)).status, await world.ledger()]).toEqual([how === 'cancel' ? 'cancelled' : 'faulted', []]);
  });
});

describe('a step that misuses its transaction', () => {
  const ignore = () => {};
  const write = (client, table) => client.query(`INSERT INTO ${table} (amount) VALUES (1)`);
  test.each([
    ['swallows an error', (client) => client.query('SELECT 1 / 0').catch(ignore), 'a statement failed'],
    ['commits', (client) => client.query('COMMIT'), 'must not commit'],
    [
      'commits, and goes on',
      (client, table) =>
        client
          .query('COMMIT')
          .catch(() => write(client, table))
          .catch(ignore),
      'must not commit',
    ],
    [
      'rolls back, with a write queued',
      (client, table) => Promise.allSettled([client.query('ROLLBACK'), write(client, table)]),
      'must not commit',
    ],
    [
      'begins again',
      (client, table) => client.query('ROLLBACK AND CHAIN').then(() => write(client, table)),
      'must not commit',
    ],
    [
      'breaks a deferred constraint',
      (client) =>
        client.query('CREATE TEMP TABLE t (a int UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES (1), (1)'),
      'duplicate key',
    ],
    [
      'always loses its connection',
      (client) => client.query('SELECT pg_terminate_backend(pg_backend_pid())'),
      'terminat',
    ],
  ])('fails, and leaves nothing, if it %s', async (_, misuse, message) => {
    const world = await bank(direct, { after: async (step, table) => void (await misuse(step.transaction, table)) });
    const { status, error } = await ended(await world.start());
    expect([status, error.detail, await world.ledger()]).toEqual(['faulted', expect.stringContaining(message), []]);
  });

  test('cannot use it after returning, and may use savepoints and another role', async () => {
    let kept;
    const after = async ({ transaction }) => {
      kept = transaction;
      await transaction.query('SAVEPOINT s; SELECT 1 / 0').catch(() => transaction.query('ROLLBACK TO s'));
      await transaction.query('SET LOCAL ROLE pg_monitor');
      transaction.release();
    };
    const world = await bank(direct, { after });
    expect(await (await world.start()).result()).toBe(1);
    await expect(write(kept, world.table)).rejects.toThrow('has ended');
    expect(await world.ledger()).toEqual([-5]);
  });

  test('commits nothing if it returns after its timeout', async () => {
    const after = ({ signal }) => new Promise((resolve) => (signal.onabort = () => resolve('late')));
    const world = await bank(direct, { workflows: SAGA, after, options: { timeout: { attempt: 300 } } });
    expect([(await ended(await world.start())).status, await world.ledger()]).toEqual(['faulted', []]);
  });
});

describe('a step that is sent again', () => {
  test('by a retried task gets its first output, long after any window', async () => {
    const workflows = file(`
do:
  - both:
      try:
        - debit: { call: debit, idempotency: { window: 1s } }
        - ship: { call: ship, with: { n: '\${ . }' } }
      catch: { retry: { delay: { days: 30 }, limit: { attempt: { count: 1 } } } }`);
    const ship = vi.fn((input) => input).mockRejectedValueOnce(throttled());
    const world = await bank(direct, { workflows, steps: { ship } });
    const run = await world.start({}, { virtualTime: true });
    expect([await run.result(), ship.mock.calls.length, await world.ledger()]).toEqual([{ n: 1 }, 2, [-5]]);
  });

  test('by a redrive is done again, since it was undone', async () => {
    const world = await bank(direct, {
      workflows: SAGA,
      steps: { ship: vi.fn(() => {}).mockRejectedValueOnce(permanent()) },
    });
    const run = await world.start();
    await run.carryOn();
    await run.redrive();
    expect([await run.carryOn(), await world.ledger()]).toEqual(['completed', [-5, 5, -5]]);
  });

  test('by other runs under a business key writes once, even after retention', async () => {
    const workflows = { test: workflow((run, order) => run.steps.debit(order, { idempotency: { key: order.id } })) };
    const world = await bank(direct, { workflows });
    const runs = await Promise.all([1, 2, 3].map(() => world.start({ id: 'a' })));
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([1, 1, 1]);
    expect((await ended(await world.start({ id: 'a', more: 1 }))).error.detail).toContain('with another input');
    await until(async () =>
      expect([await world.engine.prune({ olderThan: 0 }), await world.engine.count()][1]).toBe(0),
    );
    expect(await world.query('SELECT outcome FROM $schema.step_outcomes')).toEqual([{ outcome: null }]);
    expect((await ended(await world.start({ id: 'a' }))).error.detail).toContain('its output was removed');
    expect(await world.ledger()).toEqual([-5]);
  });
});

describe('another process', () => {
  /** A worker whose debit prints a line, and then waits for a signal if `waits`. */
  async function startWorker(world, db, { waits }) {
    const script = world.folder.write(
      'worker.mjs',
      `import { once } from 'node:events';
      import { defineStep, openEngine } from 'unwind';
      import { workflow } from 'unwind/workflow';
      const debit = defineStep({ transaction: true }, async (_, { transaction }) => {
        await transaction.query('LOCK ${world.table} IN SHARE ROW EXCLUSIVE MODE; INSERT INTO ${world.table} (amount) VALUES (-5)');
        const resumed = once(process, 'SIGCONT');
        console.log('written');
        if (${waits}) await resumed;
        return 'first';
      });
      const steps = { debit, credit() {}, ship() {} };
      const engine = await openEngine({ db: '${db}', workflows: [{ test: workflow(${sagaIn}) }], steps });
      await engine.start('test', {}, { id: 'a' });`,
    );
    const worker = startNode([script]);
    await worker.printed(/written/);
    return worker;
  }

  test.each([
    ['killed', 'SIGKILL', direct],
    ['paused', 'SIGSTOP', direct],
    ['paused behind PgBouncer', 'SIGSTOP', pooled],
  ])('takes over from one that is %s inside the transaction', async (_, signal, server) => {
    const world = await bank(server, { workflows: SAGA_IN_CODE, lease: '5s' });
    const worker = await startWorker(world, world.db, { waits: true });
    worker.child.kill(signal);
    expect((await ended(world.engine.run('a'))).status).toBe('completed');
    if (signal === 'SIGSTOP') await (worker.child.kill('SIGCONT'), worker.printed(/did not renew its lease/));
    expect(await world.ledger()).toEqual([-5]);
  });

  test.each([
    ['cancel', SAGA_IN_CODE],
    ['forced cancel, under code that cannot run', { test: workflow((run) => run.steps.ship({})) }],
  ])('finds the commit of one that was killed before it heard, and undoes it on a %s', async (_, workflows) => {
    const world = await bank(direct, { workflows, lease: '5s' });
    const proxy = await commitProxy(world.db);
    const committed = proxy.atNextCommit('unanswered');
    const worker = await startWorker(world, proxy.address, { waits: false });
    await committed;
    worker.child.kill('SIGKILL');
    const run = world.engine.run('a');
    const force = workflows !== SAGA_IN_CODE;
    if (force) await run.carryOn();
    await run.cancel({ force });
    expect([(await ended(run)).status, await world.ledger()]).toEqual(['cancelled', [-5, 5]]);
  });

  test('that has lost the run cannot commit, even before it knows', async () => {
    const [written, resumed] = [held(), held()];
    const after = vi.fn().mockImplementationOnce(() => (written.release(), resumed()));
    const world = await bank(direct, { after, lease: '1m' });
    const run = await world.start();
    await written();
    await world.query('DELETE FROM $schema.owners; UPDATE $schema.runs SET owner = NULL, wake_at = 0');
    resumed.release('fenced');
    expect([await run.result(), await world.ledger()]).toEqual([2, [-5]]);
  });

  test('goes on after a clean stop that interrupts the step', async () => {
    const written = held();
    const after = vi
      .fn()
      .mockImplementationOnce((step) => (written.release(), step.transaction.query('SELECT pg_sleep(600)')));
    const world = await bank(direct, { after });
    const { id } = await world.start();
    await written();
    await world.reopen();
    expect([(await ended(world.engine.run(id))).status, await world.ledger()]).toEqual(['completed', [-5]]);
  });
});

test('a crowd of steps leaves the engine its connections and its lock', async () => {
  const gate = held();
  let inside = 0;
  const reach = (db) => ({ pool: poolOn(db, { max: 5 }), schema: schemaOf(db) });
  const workflows = [DEBIT, file('do: [ { tell: { emit: { event: { with: { type: told } } } } } ]', { name: 'other' })];
  const world = await bank(direct, { workflows, reach, after: () => (inside++, gate()) });
  const runs = await Promise.all(Array.from({ length: 30 }, () => world.start()));
  await (await world.engine.start('other')).result();
  await runs.at(-1).cancel();
  expect((await ended(runs.pop())).status).toBe('cancelled');
  await until(() => expect(inside).toBe(2));
  gate.release();
  await Promise.all(runs.map((run) => run.result()));
  expect(await world.ledger()).toHaveLength(29);
});

test('a step starts a run in its own transaction', async () => {
  async function after({ transaction, attempt }) {
    await world.engine.start('other', {}, { id: `other-${attempt}`, transaction });
    if (attempt === 1) throw throttled();
  }
  const workflows = [DEBIT, file('do: [ { ship: { call: ship } } ]', { name: 'other' })];
  const world = await bank(pooled, { workflows, after, options: { retry: { delay: 1 } } });
  await (await world.start()).result();
  expect(await world.engine.list({ workflow: 'other' })).toMatchObject([{ id: 'other-2' }]);
});

test('an outcome goes through the codec, and is removed with its run', async () => {
  const codec = aesGcmCodec(`k:${randomBytes(32).toString('base64')}`);
  let proxy;
  const reach = async (db) => (proxy = await commitProxy(db)).address;
  const world = await bank(direct, { codec, reach, after: () => 'MARKER \0' });
  void proxy.atNextCommit('unacknowledged');
  const run = await world.start();
  expect([await run.carryOn(), await run.result()]).toEqual(['completed', 'MARKER \0']);
  const outcomes = () => world.query('SELECT outcome FROM $schema.step_outcomes');
  expect((await outcomes()).map(({ outcome }) => outcome.includes('MARKER'))).toEqual([false]);
  await world.engine.prune({ olderThan: 0 });
  expect(await outcomes()).toEqual([]);
});

describe('without PostgreSQL', () => {
  const steps = { debit: defineStep({ transaction: true }, () => {}), credit() {}, ship() {} };

  test('the engine does not open', async () => {
    await expect(setUpOnSqlite({ steps })).rejects.toThrow(/debit is defined with `transaction: true`, which SQLite/);
    await expect(openEngine({ steps, temporal: { address: '127.0.0.1:1' } })).rejects.toThrow(/which Temporal cannot/);
  });

  test('defineStep refuses options that contradict it', () => {
    for (const options of [{ transaction: 'yes' }, { readOnly: true }, { idempotency: { window: '1h' } }])
      expect(() => defineStep({ transaction: true, ...options }, () => {})).toThrow(/transaction/);
  });

  test('the test engine needs a reply, and takes any failure as known', async () => {
    const workflows = [scratchFolder().write('test.yaml', DEBIT)];
    const unscripted = await openTestEngine({ workflows, steps });
    await expect(unscripted.start('test').then((run) => run.result())).rejects.toThrow('runs in a transaction');
    const engine = await openTestEngine({ workflows, steps, replies: { debit: new Error('a bug') } });
    expect((await ended(await engine.start('test'))).status).toBe('faulted');
  });

  test('the explorer never leaves its outcome unknown', async () => {
    const path = scratchFolder().write('test.yaml', DEBIT);
    const reportWith = async (given) => JSON.stringify(await explore(path, { steps: given }));
    expect(await reportWith({ debit() {} })).toMatch(/unknown/);
    expect(await reportWith(steps)).not.toMatch(/unknown/);
  });
});
