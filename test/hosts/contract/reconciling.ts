import { defineStep } from 'unwind';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { hang, permanent, unavailable } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies, shown } from './shared.ts';

const FOUND = { happened: true, output: 'pay-found' };

/** The schedule and the rarer paths are tested in virtual time, in verify/kit/reconcile.test.ts. */
export function reconciling(setUp) {
  const start = async (charge, replies) => {
    const world = await setUp({ workflows: saga({ charge }), replies: sagaReplies(replies) });
    return { ...world, run: await world.start() };
  };

  test('a reconciler is asked until it can tell, and what it finds is undone like any effect', async () => {
    const { run, callsOf } = await start('reconcile: { step: find, retry: { delay: 10ms } }', {
      charge: [unavailable()],
      find: [unavailable(), FOUND],
      ship: [permanent()],
    });
    await failureOf(run);
    const [{ key, input }] = callsOf('charge');
    expect(callsOf('find').map((call) => call.input)).toEqual(Array(2).fill({ input, idempotencyKey: key }));
    expect(callsOf('refund')).toMatchObject([{ input: { payment: 'pay-found', key } }]);
    const { timeline } = await shown(run, { status: 'faulted', needsAttention: false });
    expect(timeline.map(({ message }) => message).filter((message) => message.startsWith('asked'))).toEqual([
      expect.stringMatching(/^asked find whether it happened: no answer, after Unavailable.*again in 10 ?ms$/),
      'asked find whether it happened: it did',
    ]);
  });

  test.each([
    ['in flight', hang, {}],
    ['waiting to retry', () => Promise.reject(unavailable()), { pending: [{ lastError: { status: 503 } }] }],
  ])(
    "the reconciler of a step's definition is asked before the undo, when a cancel finds the step %s",
    async (_, reply, view) => {
      const calls = [];
      const steps = {
        charge: defineStep(
          { reconcile: 'find', retry: { delay: '1h' } },
          (...given) => (calls.push('charge'), reply(...given)),
        ),
        find: () => (calls.push('find'), FOUND),
        refund: (payment) => void calls.push(payment),
      };
      const workflows = file('do: [ charge: { call: charge, undo: [ refund: { call: refund, with: "${ . }" } ] } ]');
      const run = await (await setUp({ workflows, steps })).start();
      await expect.poll(() => calls, { timeout: 30_000 }).toEqual(['charge']);
      await shown(run, view);
      await run.cancel();
      await shown(run, { status: 'cancelled', needsAttention: false });
      expect(calls).toEqual(['charge', 'find', 'pay-found']);
    },
  );

  test.each([
    ['its own key', ''],
    ['a business key', `, key: '"order-1"'`],
  ])('after a "no" at the window, a step with %s goes on under a new one, which its undo is given', async (_, key) => {
    const options = ['reconcile: find', 'retry: { delay: 1h }', `idempotency: { window: 2s${key} }`];
    const { run, callsOf } = await start(options.join('\n      '), {
      charge: [unavailable(), 'pay-2'],
      find: [{ happened: false }],
      ship: [permanent()],
    });
    await failureOf(run);
    const [first, second] = callsOf('charge');
    expect(callsOf('find').map(({ input }) => input.idempotencyKey)).toContain(first.key);
    expect(second.key).not.toBe(first.key);
    expect(callsOf('refund')).toMatchObject([{ input: { payment: 'pay-2', key: second.key } }]);
    await shown(run, { status: 'faulted', needsAttention: false });
  });

  test('an operator sees a reconciliation, can have it ask now, and can answer for it', async () => {
    const { run, called, callsOf } = await start('reconcile: { step: find, retry: { delay: 1h } }', {
      charge: [unavailable()],
      find: [unavailable()],
    });
    await shown(run, { needsAttention: false, pending: [{ step: 'charge', reconciler: 'find', attempt: 1 }] });
    await run.retry();
    await called('find', 2);
    await shown(run, { pending: [{ reconciler: 'find', attempt: 2 }] });
    await run.resolve({ output: 'pay-by-hand' });
    expect(await run.result()).toBe('track-1');
    expect(callsOf('charge')).toHaveLength(1);
  });
}
