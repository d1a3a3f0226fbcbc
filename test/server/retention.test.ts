import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { aesGcmCodec } from 'unwind';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { backUp } from '../../src/store/sqlite/backup.ts';
import { saga, sagaReplies, shown } from '../hosts/contract/shared.ts';
import { setUp } from '../support/engine.ts';
import { hang, permanent } from '../support/steps.ts';
import { expectProblem, openServedProject, startServer } from './support.ts';

const idsIn = async (engine) => (await engine.list()).map(({ id }) => id).sort();

test('only runs that ended long enough ago and need nothing are removed, and their ids do not run again', async () => {
  const replies = sagaReplies({ ship: ['track-1', permanent(), permanent(), hang], refund: [null, permanent()] });
  const world = await setUp({ workflows: saga(), replies });
  const { engine, start, calls } = world;
  for (const id of ['completed', 'faulted', 'stuck']) await (await start({ name: `name of ${id}` }, { id })).carryOn();
  await start({}, { id: 'running' });
  await world.called('ship', 4);

  expect(await engine.prune({ olderThan: '1h' })).toBe(0);
  expect(await engine.prune({ olderThan: 0, dryRun: true })).toBe(2);
  expect(await engine.prune({ olderThan: 0 })).toBe(2);
  expect(await idsIn(engine)).toEqual(['running', 'stuck']);

  const before = calls.length;
  await expect(start({}, { id: 'completed' })).rejects.toMatchObject({
    code: 'removed',
    message: expect.stringContaining('was completed at'),
  });
  await engine.close({ grace: 0 });
  expect(calls).toHaveLength(before);
  await backUp(world.db, world.folder.path('copy.db'));
  const stored = readFileSync(world.folder.path('copy.db'), 'latin1');
  expect([stored.includes('name of stuck'), stored.includes('name of completed')]).toEqual([true, false]);
});

test('a parent and its children go together or not at all, even without the key', async () => {
  const parent = workflow(async (run) => {
    await run.child('test').catch(() => {});
    await run.receive('go');
  });
  const world = await setUp({
    workflows: [saga(), { parent }],
    replies: sagaReplies({ ship: [permanent()], refund: [null, permanent()] }),
    codec: aesGcmCodec(`k:${randomBytes(32).toString('base64')}`),
  });
  const client = await world.open({ workflows: [], codec: undefined });
  const childOf = async (run) =>
    world.engine.run((await shown(run, { children: [{ pending: false }] })).children[0].id);
  const waiting = await world.engine.start('parent');
  await childOf(waiting);
  const ended = await world.engine.start('parent');
  const stuck = await childOf(ended);
  await ended.send({ type: 'go' });
  await ended.carryOn();
  expect(await client.prune({ olderThan: 0 })).toBe(0);

  await stuck.resolve();
  await stuck.carryOn();
  expect(await client.prune({ olderThan: 0 })).toBe(2);
  expect(await idsIn(client)).toEqual([waiting.id, (await childOf(waiting)).id].sort());
});

test('a server with --retention removes runs by itself, and answers a late start with 410', async () => {
  const { start, until, callsOf } = await startServer({ retention: 0 });
  await start('a');
  await until('/api/runs/a', { status: 410 });
  expectProblem(await start('a'), 410, /was completed/);
  expect(callsOf('charge')).toHaveLength(1);
});

test('a backup taken under load is whole, holds all that was acknowledged, and can be served', async () => {
  const { serve, unwind, path } = openServedProject({ ship: 'waits' });
  const server = await serve();
  await server.start('in flight', { workflow: 'order' });
  await server.printed(/inside ship/);
  let isBusy = true;
  const load = (async () => {
    while (isBusy) await server.post('/api/runs', { workflow: 'echo' });
  })();
  const backedUp = await unwind('backup', 'copies/monday.db');
  isBusy = false;
  await load;
  expect(backedUp.exit).toBe(0);
  expect(readdirSync(path('copies'))).toEqual(['monday.db']);
  expect(statSync(path('copies/monday.db')).mode & 0o077).toBe(0);
  const copy = new Sqlite(path('copies/monday.db'));
  expect(copy.pragma('integrity_check', { simple: true })).toBe('ok');
  copy.close();
  expect(await unwind('backup', 'unwind.db')).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining('already exists'),
  });
  expect((await unwind('backup', 'more/')).stderr).toContain('more/ names a folder');

  server.child.kill('SIGKILL');
  const restored = await serve(['--workflows', 'order.yaml', '--db', 'copies/monday.db']);
  await restored.printed(/is a backup from/);
  expect((await restored.read('/api/runs?held=true')).runs).toContainEqual(
    expect.objectContaining({ id: 'in flight', held: true }),
  );
  expect((await restored.post('/api/runs/in%20flight/release', {})).status).toBe(202);
  await restored.printed(/inside ship/);
  const { completed } = await restored.read('/api/counts');
  expect(completed).toBeGreaterThan(0);
  expect((await unwind('prune', '--older-than', '0s', '--db', 'copies/monday.db')).stdout).toBe(
    `Runs removed: ${completed}.\n`,
  );
  expect((await restored.post('/api/release', {})).status).toBe(200);
  expect((await restored.read('/api/runs?held=true')).runs).toEqual([]);
});
