import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT } from '../../support/folder.ts';
import { hang, permanent, unavailable } from '../../support/steps.ts';
import { failureOf, shown } from './shared.ts';

const version = (name) => ({ workflows: [], paths: [join(PROJECT, `test/hosts/contract/deploys/${name}.ts`)] });
const inputsOf = (world, step) => world.callsOf(step).map(({ input }) => input);

/** The two versions differ only in the price: 1000, and then 1250. */
export function deploys(setUp) {
  async function start(input, replies) {
    const world = await setUp({
      replies: { charge: [{ id: 7 }], refund: [], ship: [permanent()], ...replies },
      resume: false,
    });
    const run = await (await world.reopen({ ...version('before'), resume: true })).start('order', input);
    const deploy = async () => (await world.reopen({ ...version('after'), resume: true })).run(run.id);
    return { world, run, deploy };
  }

  test.each([
    ['the facts', 'facts', { input: { cents: 1000 } }],
    ["a `with` that reads the workflow's variables", 'closure', { id: 7, cents: 1000 }],
    ['a `with` from before the attempt', 'attempt', { cents: 1000 }],
  ])(
    'after a deploy, an undo with %s takes back what was sent, and replay names the run',
    async (_, undo, expected) => {
      const { world, run, deploy } = await start({ undo });
      await shown(run, { timers: [{}] });
      const deployed = await deploy();
      const found = async () => {
        for await (const result of world.engine.replay()) if (result.id === run.id) return result;
      };
      await expect.poll(found).toEqual({ id: run.id, workflow: 'order', changedInputs: ['/charge'] });
      await deployed.send({ type: 'go' });
      await failureOf(deployed);
      expect(inputsOf(world, 'refund')).toMatchObject([expected]);
    },
  );

  test.each([
    ['the facts', 'input', [{ cents: 1000 }], []],
    ["the workflow's variables", 'closure', [], [{ kind: 'failed-undo' }]],
  ])(
    'a retry across a deploy has the old input, and a `with` that reads %s never refunds the new',
    async (_, undo, refunds, incidents) => {
      const { world, run, deploy } = await start({ undo }, { charge: [unavailable(), { id: 7 }] });
      await shown(run, { pending: [{ nextAttemptAt: expect.any(String) }] });
      const deployed = await deploy();
      await deployed.retry();
      await deployed.send({ type: 'go' });
      await failureOf(deployed);
      const { attempts } = await shown(deployed, { incidents });
      expect(inputsOf(world, 'charge')).toEqual([{ cents: 1000 }, { cents: 1000 }]);
      expect(attempts.filter(({ step }) => step === 'charge').map(({ input }) => input)).toEqual(
        inputsOf(world, 'charge'),
      );
      expect(inputsOf(world, 'refund')).toEqual(refunds);
    },
  );

  test('a step in doubt that is cancelled after a deploy is undone as it was sent', async () => {
    const { world, run, deploy } = await start({ undo: 'attempt' }, { charge: [unavailable(), hang] });
    await shown(run, { pending: [{ nextAttemptAt: expect.any(String) }] });
    const deployed = await deploy();
    await deployed.cancel();
    await failureOf(deployed);
    expect(inputsOf(world, 'refund')).toEqual([{ cents: 1000 }]);
  });

  test('a retry that makes the effect of a run that has ended undoes it through its `with`', async () => {
    const { world, run, deploy } = await start({ undo: 'output', retries: 0 }, { charge: [unavailable(), { id: 7 }] });
    await failureOf(run);
    const deployed = await deploy();
    await deployed.retry();
    await world.called('refund');
    await shown(deployed, { needsAttention: false });
    expect([inputsOf(world, 'charge'), inputsOf(world, 'refund')]).toEqual([[{ cents: 1000 }, { cents: 1000 }], [7]]);
  });

  test('runs keep the lock that they had, or their lack of one', async () => {
    const world = await setUp({ replies: { charge: [] }, resume: false });
    const before = await world.reopen({ ...version('before'), resume: true });
    const [without, holder] = [await before.start('gainsLock'), await before.start('losesLock')];
    await world.called('charge', 2);
    const waiter = await before.start('losesLock');
    await shown(waiter, { waitingForLock: { key: 'old', heldBy: holder.id } });
    const after = await world.reopen({ ...version('after'), resume: true });
    for (const { id } of [without, holder, waiter]) {
      await after.run(id).send({ type: 'go', data: id });
      expect(await after.run(id).result()).toBe(id);
    }
  });
}
