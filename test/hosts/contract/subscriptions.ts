import { expect, test } from 'vitest';
import { sending, serveSockets } from '../../connectors/asyncapi-support.ts';
import { workflowOf } from '../../dsl/support.ts';
import { held } from '../../support/steps.ts';

const booking = (last) => ({
  consume: { until: `\${ .[-1] == ${last} }` },
  foreach: { do: [{ book: { call: 'book', with: '${ $item.payload }' } }], output: { as: '$item.payload' } },
});

const historyOf = async (run) => JSON.stringify(await run.show());

/** AsyncAPI over a protocol whose server keeps no messages. */
export function subscriptions(setUp) {
  test('messages that were delivered survive a clean stop, in order, and the gap is in the history', async () => {
    const book = held();
    const { task } = await serveSockets(sending(1, 2, 3, 4), sending(5));
    const world = await setUp({ workflows: workflowOf(`a: ${task(booking(5))}`), replies: { book: [book, {}] } });
    const { id } = await world.start();
    await world.called('book');
    const closing = world.engine.close({ grace: '30s' });
    book.release();
    await closing;
    const run = (await world.reopen()).run(id);
    expect(await run.result()).toEqual([1, 2, 3, 4, 5]);
    expect(world.calls.map(({ input }) => input)).toEqual([1, 2, 3, 4, 5]);
    await world.logged(/the subscription at \/do\/0\/a has a gap/);
    expect(await historyOf(run)).toContain('has a gap');
  });

  test('messages that come during a suspension are stored, and the connection stays', async () => {
    const book = held();
    const sockets = [];
    const { task } = await serveSockets((socket) => sockets.push(socket) && sending(1)(socket));
    const world = await setUp({ workflows: workflowOf(`a: ${task(booking(4))}`), replies: { book: [book, {}] } });
    const run = await world.start();
    await world.called('book');
    await run.suspend();
    sending(2, 3)(sockets[0]);
    await expect.poll(() => historyOf(run)).toContain('unwind.messages');
    book.release();
    await run.resume();
    sending(4)(sockets[0]);
    expect(await run.result()).toEqual([1, 2, 3, 4]);
    expect([sockets.length, await historyOf(run)]).toEqual([1, expect.not.stringContaining('has a gap')]);
  });

  test('a lost connection shows as a gap, though no message follows it', async () => {
    const { task } = await serveSockets(
      (socket) => socket.close(1012),
      () => {},
    );
    const workflows = workflowOf(`a: ${task({ consume: { amount: 1 } }, 'retry: { delay: 10ms }')}`);
    const run = await (await setUp({ workflows })).start();
    await expect.poll(() => historyOf(run)).toContain('has a gap');
    await run.cancel();
  });
}
