import Database from 'better-sqlite3';
import { Failure } from 'unwind';
import { expect, test, vi } from 'vitest';
import { standardType } from '../../src/core/problem.ts';
import { Engine } from '../../src/engine/engine.ts';
import { repair } from '../../src/server/repair.ts';
import { workflowFile } from '../cli/support.ts';
import { file, setUp } from '../support/engine.ts';
import { hang, permanent, throttled, unavailable } from '../support/steps.ts';
import { saga, sagaReplies } from '../hosts/contract/shared.ts';
import { expectProblem, PATIENCE, startServer } from './support.ts';

/** A step that does as the test says at the time. */
function moody(mood) {
  const step = (...given) => (typeof step.mood === 'function' ? step.mood(...given) : step.mood);
  return Object.assign(step, { mood });
}

test('a run can be suspended, resumed, cancelled and no more', async () => {
  const { start, post, called, until, order, read } = await startServer({ replies: { ship: [hang] } });
  await start('a');
  await called('ship');
  expect(await post('/api/runs/a/suspend')).toMatchObject({ status: 202, body: { status: 'suspended' } });
  await post('/api/runs/a/resume', '', { 'content-type': 'application/x-www-form-urlencoded' });
  expectProblem(await post('/api/runs/a/cancel', '{"note":"with no type"}'), 415);
  await post('/api/runs/a/cancel', { note: 'asked by phone' });
  await until('/api/runs/a', { status: 'cancelled' });
  expect(order().slice(-2)).toEqual(['refund', 'release']);
  expect(JSON.stringify((await read('/api/runs/a')).timeline)).toContain('asked by phone');
  expectProblem(await post('/api/runs/a/redrive'), 409, /only a faulted run/);
  expectProblem(await post('/api/runs/a/cancel', { target: 'ship' }), 400, /target/);
});

test('a run that a mistake blocks can be cancelled by force', async () => {
  const tasks = "do: [ charge: { call: charge, undo: [ refund: { call: refund } ] }, oops: { set: '${ .no.such }' } ]";
  const { start, post, until, order } = await startServer({
    workflows: [file(tasks, { metadata: { onBug: 'block' } })],
  });
  await start('a');
  await until('/api/runs/a', { status: 'blocked' });
  expect((await post('/api/runs/a/cancel', { force: true })).status).toBe(202);
  await until('/api/runs/a', { status: 'cancelled' });
  expect(order()).toEqual(['charge', 'refund']);
});

test('what needs attention is grouped by its cause, and is repaired by that', async () => {
  const [charge, refund] = [moody('pay-1'), moody(permanent('Frozen'))];
  const { start, post, read, until, callsOf } = await startServer({
    replies: { charge: [charge], refund: [refund], ship: [permanent()] },
  });
  for (const id of ['a', 'b', 'c']) await start(id, {}, '?wait=30s');
  charge.mood = unavailable();
  await start('unknown', {}, '?wait=30s');

  const { groups } = await read('/api/attention');
  expect(groups).toMatchObject([
    { kind: 'failed-undo', workflow: 'test', task: 'charge', errorType: 'Frozen', count: 3, blocked: 0, example: 'c' },
    { kind: 'unknown-outcome', errorType: 'Unavailable', count: 1 },
  ]);
  const filter = { cause: groups[0].id };
  expect((await read(`/api/runs?${new URLSearchParams(filter)}`)).runs.map(({ id }) => id)).toEqual(['c', 'b', 'a']);

  const byHand = await post('/api/repairs', { action: 'resolve', runs: ['a', 'unknown', 'none'], filter });
  expect(byHand.body).toMatchObject({
    accepted: ['a'],
    refused: [{ id: 'unknown', reason: expect.stringContaining('no longer') }, { id: 'none' }],
  });
  refund.mood = null;
  expect((await post('/api/repairs', { action: 'retry', filter })).body).toEqual({ accepted: ['c', 'b'], refused: [] });
  await until('/api/attention', { groups: [{ kind: 'unknown-outcome' }] });
  expect(callsOf('refund')).toHaveLength(5);
});

test('a run is repaired by the cause that it is listed under, although an earlier release worded that', async () => {
  const ship = moody(new Failure({ type: standardType('communication'), status: 429 }));
  const { start, post, read, until, db } = await startServer({
    workflows: saga({ ship: 'retry: { delay: 1h }' }),
    replies: { ship: [ship] },
  });
  await start('a');
  await until('/api/attention?retryingFor=0s', { groups: [{ kind: 'retrying' }] });
  const cause = '["retrying","ship","communication"]';
  const retry = async () => (await post('/api/repairs', { action: 'retry', runs: ['a'], filter: { cause } })).body;
  // This is also the cause of a status of 500, which the run does not have.
  expect((await retry()).accepted).toEqual([]);
  const database = new Database(db);
  database.prepare('UPDATE runs SET cause = ?').run(cause);
  database.close();
  expect((await read('/api/attention?retryingFor=0s')).groups).toMatchObject([{ id: cause }]);
  expect((await post('/api/repairs/preview', { runs: ['a'], cause })).body.gone).toEqual([]);
  ship.mood = 'track-1';
  expect((await retry()).accepted).toEqual(['a']);
  await until('/api/runs/a', { status: 'completed' });
});

test('a bulk repair goes through more runs than one request takes, and never through all by omission', async () => {
  const { engine, post, read } = await startServer({ workflows: file('do: [ { rest: { wait: { days: 1 } } } ]') });
  await Promise.all(Array.from({ length: 510 }, () => engine.start('test')));
  for (const request of [{}, { filter: {} }, { runs: ['a'], filter: { status: 'waiting' } }])
    expectProblem(await post('/api/repairs', { action: 'cancel', ...request }), 400);
  const request = { action: 'cancel', filter: { status: 'waiting' } };
  const first = (await post('/api/repairs', request)).body;
  const second = (await post('/api/repairs', { ...request, cursor: first.next })).body;
  expect([first.accepted.length, second.accepted.length, second.next]).toEqual([500, 10, undefined]);
  expect(await read('/api/counts')).toMatchObject({ waiting: 0, cancelled: 510 });
});

test('a long retry and an open breaker show until the step succeeds', async () => {
  const ship = moody(throttled());
  const workflows = `${saga({ ship: 'retry: { delay: 1h }, dependency: carrier' })}use: { dependencies: { carrier: { breaker: { failures: 1, cooldown: 1ms } } } }`;
  const { start, post, read, until } = await startServer({ workflows, replies: { ship: [ship] } });
  await start('a');
  await until('/api/attention?retryingFor=0s', {
    groups: [{ kind: 'retrying', task: 'ship', errorType: 'Throttled' }],
    breakers: [{ dependency: 'carrier' }],
  });
  expect((await read('/api/attention')).groups).toEqual([]);
  ship.mood = 'track-1';
  const [{ id: cause }] = (await read('/api/attention?retryingFor=0s')).groups;
  await post('/api/repairs', { action: 'retry', filter: { cause } });
  await until('/api/attention?retryingFor=0s', { groups: [], breakers: [] });
});

test('a breaker that was opened before the server started shows, until another process closes it', async () => {
  const workflows = `${saga({ ship: 'retry: { delay: 1h }, dependency: carrier' })}use: { dependencies: { carrier: { breaker: { failures: 1, cooldown: 1ms } } } }`;
  const other = await setUp({ workflows, replies: sagaReplies({ ship: [throttled(), 'track-1'] }) });
  await other.start();
  await other.logged(/failed with/);
  const engine = await other.open();
  const { read, until } = await startServer({ workflows, open: async () => ({ engine, keyless: engine }) });
  await until('/api/attention', { breakers: [{ dependency: 'carrier' }] });
  expect(await read('/metrics')).toContain('unwind_breaker_open{dependency="carrier"} 1');
  await (await other.start()).result();
  await until('/api/attention', { breakers: [] });
});

test('a bulk move goes only to the version that the operator was shown', async () => {
  const adding = (more) => workflowFile('test', [`a: { set: '\${ 1 + ${more} }' }`]);
  const { start, post, read, until, folder } = await startServer({ workflows: adding('"1"') });
  const served = async () => (await read('/api/workflows/test')).hash;
  await start('a', {}, '?wait=30s');
  const older = await served();
  folder.write('0.yaml', adding('1'));
  await expect.poll(served, PATIENCE).not.toBe(older);
  const move = async (hash) =>
    (await post('/api/repairs', { action: 'move', filter: { needsAttention: true }, hash })).body;
  expect((await move(older)).refused).toEqual([{ id: 'a', reason: expect.stringContaining('another version') }]);
  expect(await move(await served())).toEqual({ accepted: ['a'], refused: [] });
  await until('/api/runs/a', { output: 2 });
});

test('a redrive that is sent again under its key does not charge again', async () => {
  const { start, post, until, callsOf } = await startServer({ replies: { ship: [permanent()] } });
  for (const id of ['a', 'b']) await start(id, {}, '?wait=30s');
  const key = { 'idempotency-key': 'k1' };
  expect((await post('/api/runs/a/redrive', {}, key)).body).not.toHaveProperty('repeated');
  await until('/api/runs/a', { status: 'faulted' });
  expect(await post('/api/runs/a/redrive', { note: 'again' }, key)).toMatchObject({
    status: 202,
    body: { repeated: true },
  });
  expectProblem(await post('/api/runs/a/redrive', { newKey: true }, key), 409, /a different repair/);
  expectProblem(await post('/api/runs/a/redrive', {}, { 'idempotency-key': '' }), 400);
  const { body } = await post('/api/repairs', { action: 'redrive', runs: ['a', 'b'] }, key);
  expect(body).toEqual({ accepted: ['a', 'b'], repeated: ['a'], refused: [] });
  await until('/api/runs/b', { status: 'faulted' });
  expect(callsOf('charge')).toHaveLength(4);
});

test('a repair that was cut off between two targets of a run goes on with the second', async () => {
  const workflows = file(`
do:
  - each: { for: { in: '\${ [1, 2] }' }, do: [ charge: { call: charge, with: '\${ $item }', undo: [ refund: { call: refund, with: '\${ $undo.input }' } ] } ] }
  - ship: { call: ship }`);
  const replies = { ship: [permanent()], refund: [permanent('Frozen')] };
  const { engine, start, post, read, callsOf } = await startServer({ workflows, replies });
  await start('a', {}, '?wait=30s');
  const [{ id: cause }] = (await read('/api/attention')).groups;
  expect((await post('/api/repairs/preview', { runs: ['a', 'none'], cause })).body).toMatchObject({
    errors: [{ runs: ['a'], targets: 2 }],
    gone: ['none'],
  });
  const backend = Engine.inside(engine).backend();
  const command = backend.command.bind(backend);
  vi.spyOn(backend, 'command').mockImplementationOnce(command).mockRejectedValueOnce(new Error('cut off'));
  const retry = async () =>
    (await post('/api/repairs', { action: 'retry', filter: { cause } }, { 'idempotency-key': 'k1' })).body;
  expect(await retry()).toMatchObject({ accepted: [], refused: [{ id: 'a', inDoubt: true }] });
  expect(await retry()).toEqual({ accepted: ['a'], refused: [] });
  await engine.run('a').carryOn();
  expect(await retry()).toEqual({ accepted: ['a'], repeated: ['a'], refused: [] });
  expect(callsOf('refund').map(({ input }) => input)).toEqual([2, 1, 2, 1]);
});

test('a repair that still waits for its run is known by its key', async () => {
  const world = await setUp({
    workflows: saga(),
    replies: sagaReplies({ ship: [permanent()], refund: [permanent()] }),
  });
  await (await world.start({}, { id: 'a' })).carryOn();
  const retry = async (engine) => (await repair({ engine }, 'a', 'retry', {}, { key: 'k1' })).isRepeat;
  const idle = await world.reopen({ workflows: [], steps: {}, resume: false });
  expect([await retry(idle), await retry(idle), world.callsOf('refund').length]).toEqual([false, true, 1]);
  const engine = await world.reopen();
  await engine.run('a').carryOn();
  expect([await retry(engine), world.callsOf('refund').length]).toEqual([true, 2]);
});
