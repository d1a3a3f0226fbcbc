import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { hang, held, permanent, unavailable } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies, shown } from './shared.ts';

export function undoing(setUp) {
  test('a fault undoes what was done, last first', async () => {
    const { start, order, callsOf } = await setUp({
      workflows: saga(),
      replies: sagaReplies({ ship: [permanent('Undeliverable')] }),
    });
    expect(await failureOf(await start())).toMatchObject({ type: 'Undeliverable' });
    expect(order()).toEqual(['reserve', 'charge', 'ship', 'refund', 'release']);
    expect(callsOf('refund')[0].input).toEqual({ payment: 'pay-1', key: callsOf('charge')[0].key });
  });

  test('a cancel stops the step in flight and undoes the rest', async () => {
    const { start, order, called } = await setUp({
      workflows: saga({ ship: 'readOnly: true' }),
      replies: sagaReplies({ ship: [hang] }),
    });
    const run = await start();
    await called('ship');
    await run.cancel();
    await failureOf(run);
    expect(order()).toEqual(['reserve', 'charge', 'ship', 'refund', 'release']);
    expect(await run.show()).toMatchObject({ status: 'cancelled', needsAttention: false });
  });

  test('a step that succeeds after it was told to stop is waited for, and undone', async () => {
    const lateSuccess = (input, step) => hang(input, step).catch(() => 'pay-late');
    const { start, order, called, callsOf } = await setUp({
      workflows: saga(),
      replies: sagaReplies({ charge: [lateSuccess] }),
    });
    const run = await start();
    await called('charge');
    await run.cancel();
    await failureOf(run);
    expect(order()).toEqual(['reserve', 'charge', 'refund', 'release']);
    expect(callsOf('refund')[0].input.payment).toBe('pay-late');
  });

  test('a cancel does not interrupt undoing, and the run stays faulted', async () => {
    const refund = held();
    const { start, order, called } = await setUp({
      workflows: saga(),
      replies: sagaReplies({ ship: [permanent()], refund: [refund] }),
    });
    const run = await start();
    await called('refund');
    await run.cancel();
    refund.release();
    expect(await failureOf(run)).toMatchObject({ type: 'Refused' });
    expect(order().slice(3)).toEqual(['refund', 'release']);
  });

  test('undoing goes on in the next engine', async () => {
    const world = await setUp({
      workflows: saga(),
      replies: sagaReplies({ ship: [permanent()], refund: [hang, null] }),
    });
    const { id } = await world.start();
    await world.called('refund');
    await failureOf((await world.reopen()).run(id));
    expect(world.order()).toEqual(['reserve', 'charge', 'ship', 'refund', 'refund', 'release']);
  });

  test('an unknown outcome needs attention, unless an undo after the attempt covers it', async () => {
    for (const after of ['success', 'attempt']) {
      const workflows = saga({ charge: 'retry: { delay: 1ms }', chargeUndo: `after: ${after}` });
      const { start, callsOf } = await setUp({
        workflows,
        replies: sagaReplies({ charge: [unavailable(), permanent()] }),
      });
      const run = await start();
      await failureOf(run);
      await shown(run, {
        needsAttention: after === 'success',
        incidents: after === 'success' ? [{ kind: 'unknown-outcome' }] : [],
      });
      expect(callsOf('refund')).toHaveLength(after === 'success' ? 0 : 1);
    }
  });

  test('past the point of no return a cancel is refused', async () => {
    const workflows = file(`
do:
  - issue: { call: issue, commit: true }
  - mail: { call: mail }`);
    const mail = held();
    const { start, called } = await setUp({ workflows, replies: { issue: [], mail: [mail] } });
    const run = await start();
    await called('mail');
    await expect(run.cancel()).rejects.toThrow(/point of no return/);
    mail.release('sent');
    expect(await run.result()).toBe('sent');
  });
}
