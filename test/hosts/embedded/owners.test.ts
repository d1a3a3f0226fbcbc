import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Watchers } from '../../../src/hosts/embedded/running/watchers.ts';
import { startNode, startUnwind, unwind } from '../../support/command.ts';
import { file, setUp } from '../../support/engine.ts';
import { scratchFolder } from '../../support/folder.ts';
import { held } from '../../support/steps.ts';
import { saga, sagaReplies, shown } from '../contract/shared.ts';

const STUCK_AT_CHARGE = `
export const reserve = () => null, release = reserve, refund = reserve, ship = reserve;
export const charge = (_, step) => new Promise(() => console.error('charging', step.idempotencyKey));`;

test("a paused owner keeps its run, and a dead one's is taken over", async () => {
  const world = await setUp({ workflows: saga(), replies: sagaReplies() });
  world.folder.write('steps.mjs', STUCK_AT_CHARGE);
  const owner = startUnwind(['run', '0.yaml', '--steps', 'steps.mjs', '--db', 'runs.db', '--id', 'one'], {
    cwd: world.folder.root,
  });
  await owner.printed(/charging/);
  owner.child.kill('SIGSTOP');
  const run = (await world.reopen()).run('one');
  await run.send({ type: 'anything' });
  expect(await run.show()).toMatchObject({ status: 'running', owned: true });
  expect(world.order()).toEqual([]);

  owner.child.kill('SIGKILL');
  expect(await run.result()).toBe('track-1');
  expect(world.order()).toEqual(['charge', 'ship']);
  expect((await owner.result).stderr).toContain(`charging ${world.calls[0].key}`);
  expect((await run.show()).attempts.map(({ outcome }) => outcome)).toEqual([
    'succeeded',
    'crashed',
    'succeeded',
    'succeeded',
  ]);
});

test('an owner whose lock file was deleted writes and starts nothing more', async () => {
  const charge = held();
  const world = await setUp({ workflows: saga(), replies: sagaReplies({ charge: [charge, 'pay-1'] }) });
  const run = await world.start();
  const told = run.result().catch((error) => error);
  await world.called('charge');
  rmSync(world.folder.path(readdirSync(world.folder.root).find((name) => name.includes('-owner-'))));
  await (await world.open()).run(run.id).result();
  charge.release('pay-stale');
  expect((await told).message).toMatch(/took over/);
  expect(world.order()).toEqual(['reserve', 'charge', 'charge', 'ship']);
});

test('a step that keeps killing its process blocks its run, and spares the run beside it', async () => {
  const folder = scratchFolder({
    'work.yaml': file("do: [ { work: { call: work, with: '${ . }' } } ]"),
    'worker.mjs': `
      import { appendFileSync } from 'node:fs';
      import { setTimeout } from 'node:timers/promises';
      import { openEngine } from 'unwind';
      async function work({ id }) {
        appendFileSync('calls', id + '\\n');
        if (id === 'poison') process.kill(process.pid, 'SIGKILL');
        await setTimeout(300);
      }
      const engine = await openEngine({ db: 'runs.db', workflows: ['work.yaml'], steps: { work } });
      const runs = await Promise.all(['innocent', 'poison'].map((id) => engine.start('test', { id }, { id })));
      console.log(String(await Promise.all(runs.map((run) => run.carryOn()))));
      await engine.close();`,
  });
  let result;
  for (let deaths = 0; deaths < 10 && result?.exit !== 0; deaths++)
    result = await startNode(['worker.mjs'], { cwd: folder.root }).result;
  expect(result.stdout.trim()).toBe('completed,blocked');
  expect(readFileSync(folder.path('calls'), 'utf8').match(/poison/g).length).toBeLessThanOrEqual(6);
  expect((await unwind(['show', 'poison', '--db', 'runs.db'], { cwd: folder.root })).stdout).toMatch(
    /even when it ran alone/,
  );
});

test("many waiting callers are not all looked up after each of another connection's commits", async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const world = await setUp({
    maxResidentRuns: 2000,
    workflows: file('do: [ { hear: { listen: { to: { one: { with: { type: go } } } } } } ]'),
  });
  const runs = await Promise.all(Array.from({ length: 1000 }, () => world.start()));
  const onlooker = await world.open({ workflows: [], resume: false });
  const ended = Promise.all(runs.map(({ id }) => onlooker.run(id).result()));
  const looks = vi.spyOn(Watchers.prototype, 'seen');
  onTestFinished(() => looks.mockRestore());
  for (let tick = 0; tick < 10; tick++) {
    await world.start();
    vi.advanceTimersByTime(50);
    await new Promise(setImmediate);
  }
  expect(looks.mock.calls.filter(([id]) => id === runs[0].id)).toHaveLength(2);

  await world.engine.publish({ type: 'go' });
  await vi.waitUntil(() => Promise.race([ended, (vi.advanceTimersByTime(50), false)]), { timeout: 90_000 });
});

test('an engine that lacks a step blocks the run, and one that has it carries on', async () => {
  const charge = held();
  const world = await setUp({ workflows: saga(), replies: sagaReplies({ charge: [charge] }) });
  const { id } = await world.start();
  await world.called('charge');
  const closing = world.engine.close();
  charge.release('pay-1');
  await closing;
  const lacking = await world.reopen({
    workflows: file('do: [ { nothing: { set: { a: 1 } } } ]'),
    steps: { shipp: () => {} },
  });
  await shown(lacking.run(id), {
    status: 'blocked',
    error: { detail: 'there is no step "ship". Did you mean "shipp"?' },
  });
  expect(await (await world.reopen()).run(id).result()).toBe('track-1');
  expect(world.order()).toEqual(['reserve', 'charge', 'ship']);
});
