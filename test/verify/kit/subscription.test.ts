import { openTestEngine } from 'unwind/testing';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../../support/folder.ts';

test('a subscription takes a reply for each message, and null for none', async () => {
  const file = scratchFolder().write(
    'orders.yaml',
    `document: { dsl: '1.0.3', namespace: test, name: orders, version: '1.0.0' }
do:
  - orders:
      call: asyncapi
      with:
        document: { endpoint: api.yaml }
        operation: orders
        subscription: { consume: { amount: 5, for: 1h }, foreach: { do: [note: { set: { seen: true } }] } }`,
  );
  const replies = { orders: [{ payload: 1 }, { payload: 2 }, null] };
  const engine = await openTestEngine({ workflows: [file], replies, now: new Date(0) });
  onTestFinished(() => engine.close());
  expect(await (await engine.start('orders', {})).result()).toEqual([{ payload: 1 }, { payload: 2 }]);
  expect(engine.now).toEqual(new Date(3_600_000));
});
