import { expect, test } from 'vitest';
import { workflowOf } from '../../dsl/support.ts';
import { file } from '../../support/engine.ts';
import { permanent } from '../../support/steps.ts';

const LATER_ECHO = file(`do:
  - login: { try: [ read: { call: read } ], catch: {} }
  - pause: { listen: { to: { one: { with: { type: go } } } } }
  - echo: { call: echo }`);

export function masking(setUp) {
  test("the log names a step's workflow and run, has its stack, and masks its secrets", async () => {
    async function failing(_, step) {
      step.log.info('sending', { key: await step.secret('db') });
      throw new Error('refused sesame');
    }
    const workflows = file('do: [ send: { call: send, retry: { delay: 1ms } } ]');
    const world = await setUp({ workflows, replies: { send: [failing, 'sent'] }, secrets: () => 'sesame' });
    const run = await world.start();
    await run.result();
    await world.logged(/^succeeded/);
    const fields = { workflow: 'test', run: run.id, task: '/do/0/send', step: 'send' };
    for (const line of [
      { attempt: 1, data: { key: '[secret]' } },
      { attempt: 1, stack: expect.stringMatching(/^Error: refused \[secret\]\n +at .*masking\.ts/) },
      { message: 'succeeded' },
    ])
      expect(world.lines).toContainEqual(expect.objectContaining({ ...fields, ...line }));
  });

  test.each([
    ['succeeded', () => ({})],
    ['failed', () => permanent()],
  ])('a secret that a step read before it %s is masked in its own run after a restart', async (_, end) => {
    const replies = { read: [async (_, step) => (await step.secret('db'), end())], echo: ['it is sesame'] };
    const other = workflowOf('echo: { call: echo }', { name: 'other' });
    const world = await setUp({ workflows: [LATER_ECHO, other], replies, secrets: () => 'sesame' });
    const { id } = await world.start();
    await expect.poll(async () => (await world.engine.run(id).show()).status).toBe('waiting');
    const engine = await world.reopen();
    await engine.run(id).send({ type: 'go' });
    expect(await engine.run(id).result()).toBe('it is [secret]');
    expect(await (await engine.start('other')).result()).toBe('it is sesame');
  });
}
