import { expect, test } from 'vitest';
import { permanent, unavailable } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies, shown } from './shared.ts';

export function repairs(setUp) {
  async function faulted(options, replies) {
    const world = await setUp({ workflows: saga(options), replies: sagaReplies(replies) });
    const run = await world.start();
    return { ...world, run, error: await failureOf(run) };
  }

  test('a failed undo does not stop the others, and can be retried under its key after the run has ended', async () => {
    const { run, error, order, callsOf, engine } = await faulted(
      {},
      { ship: [permanent()], refund: [permanent('Frozen'), permanent('StillFrozen'), null] },
    );
    expect(error.undoErrors).toMatchObject([{ type: 'Frozen' }]);
    expect(order().slice(3)).toEqual(['refund', 'release']);
    await expect
      .poll(() => engine.list({ needsAttention: true }))
      .toContainEqual(expect.objectContaining({ id: run.id }));
    await run.retry();
    await shown(run, { incidents: [{ kind: 'failed-undo', error: { type: 'StillFrozen' } }] });
    await run.retry({ note: 'account unfrozen' });
    const { timeline } = await shown(run, { status: 'faulted', needsAttention: false, incidents: [] });
    expect(new Set(callsOf('refund').map(({ key }) => key)).size).toBe(1);
    expect(timeline.map(({ message }) => message).join()).toContain('account unfrozen');
  });

  test('a failed undo can be resolved by hand', async () => {
    const { run, callsOf } = await faulted({}, { ship: [permanent()], refund: [permanent()] });
    await run.resolve({ note: 'refunded by cheque' });
    await shown(run, { needsAttention: false });
    expect(callsOf('refund')).toHaveLength(1);
  });

  test('an unknown outcome that turns out to have happened is undone', async () => {
    const { run, callsOf } = await faulted({}, { charge: [unavailable()] });
    await run.resolve({ output: 'pay-found' });
    await shown(run, { needsAttention: false, pending: [] });
    await expect.poll(() => callsOf('refund')).toMatchObject([{ input: { payment: 'pay-found' } }]);
  });

  test('an unknown outcome can be sent again, to learn what happened', async () => {
    const { run, callsOf, called } = await faulted({}, { charge: [unavailable(), 'pay-1'] });
    await run.retry();
    await called('refund');
    expect(callsOf('charge')[1].key).toBe(callsOf('charge')[0].key);
    await shown(run, { needsAttention: false });
  });

  test('an undo that holds the rest back lets them go once it is repaired', async () => {
    const replies = sagaReplies({ ship: [permanent()], refund: [permanent(), null] });
    const { start, order } = await setUp({ workflows: saga({ chargeUndo: 'onFailure: block' }), replies });
    const run = await start();
    expect(await run.carryOn()).toBe('blocked');
    expect(order().slice(3)).toEqual(['refund']);
    await run.retry();
    await failureOf(run);
    expect(order().slice(3)).toEqual(['refund', 'refund', 'release']);
  });

  test('a point of no return of unknown outcome blocks, and goes on as an operator says', async () => {
    const { start, order } = await setUp({
      workflows: saga({ ship: 'commit: true' }),
      replies: sagaReplies({ ship: [unavailable()] }),
    });
    const [shipped, lost] = [await start(), await start()];
    for (const run of [shipped, lost]) expect(await run.carryOn()).toBe('blocked');
    await expect(shipped.resolve()).rejects.toThrow(/succeeded or failed/);
    await shipped.resolve({ output: 'track-found' });
    expect(await shipped.result()).toBe('track-found');
    expect(order()).not.toContain('refund');
    await lost.resolve({ as: 'failed' });
    await failureOf(lost);
    expect(order().slice(-2)).toEqual(['refund', 'release']);
  });
}
