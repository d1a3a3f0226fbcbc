import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { permanent, throttled } from '../../support/steps.ts';
import { shown } from './shared.ts';

const retried = (charge, { delay = '1ms', name = 'order' } = {}) =>
  file(`
do:
  - ${name}:
      try: [ charge: { call: charge, ${charge} }, ship: { call: ship, with: '\${ [.] }' } ]
      catch: { retry: { delay: ${delay}, limit: { attempt: { count: 3 } } } }`);

/** A body that its `catch` runs again. */
export function retrying(setUp) {
  test.for(['order', '注文'.repeat(80)])('it is shown and listed while it waits, and can go now: %#', async (name) => {
    const workflows = retried('', { delay: '1h', name });
    const { start, engine } = await setUp({ workflows, replies: { charge: [], ship: [throttled(), 'track-1'] } });
    const run = await start();
    await shown(run, {
      errorType: 'Throttled',
      retryingSince: expect.any(String),
      pending: [{ wholeBody: true, attempt: 1, attemptLimit: 4, lastError: { type: 'Throttled' } }],
    });
    await expect.poll(() => engine.list({ retryingFor: 0 })).toMatchObject([{ id: run.id }]);
    await run.retry();
    expect(await run.result()).toBe('track-1');
    expect(await run.show()).not.toHaveProperty('retryingSince');
  });

  test('a step whose output an operator gave is not sent again', async () => {
    const replies = { charge: [throttled()], ship: [throttled(), null] };
    const { start, order, callsOf } = await setUp({ workflows: retried('retry: { delay: 1h }'), replies });
    const run = await start();
    await shown(run, { pending: [{ step: 'charge', lastError: {} }] });
    await run.resolve({ output: 'pay-by-hand' });
    await run.result();
    expect(order()).toEqual(['charge', 'ship', 'ship']);
    expect(callsOf('ship')[1].input).toEqual(['pay-by-hand']);
  });

  test.for([
    ['1s', ['charge', 'ship', 'ship']],
    ['1h', ['charge', 'ship', 'charge', 'ship']],
  ])('a step is sent again only while its provider has the key: %s', async ([window, expected]) => {
    const workflows = retried(`idempotency: { window: ${window} }`, { delay: '1100ms' });
    const { start, order } = await setUp({ workflows, replies: { charge: ['pay-1'], ship: [throttled(), null] } });
    await (await start()).result();
    expect(order()).toEqual(expected);
  });

  test('a business key is new once the run itself has undone its step', async () => {
    const workflows = file(`
do:
  - pass:
      for: { in: '\${ [1, 2] }' }
      do:
        - order:
            try:
              - charge: { call: charge, idempotency: { key: '"${crypto.randomUUID()}"' }, undo: [ refund: { call: refund } ] }
              - ship: { call: ship }
            catch: { do: [ note: { set: { failed: true } } ] }`);
    const { start, order, callsOf } = await setUp({
      workflows,
      replies: { charge: [], refund: [], ship: [permanent(), null] },
    });
    await (await start()).result();
    expect(order()).toEqual(['charge', 'ship', 'refund', 'charge', 'ship']);
    expect(callsOf('charge')[1].key).not.toBe(callsOf('charge')[0].key);
  });
}
