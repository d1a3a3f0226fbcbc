import assert from 'node:assert/strict';
import { test } from 'node:test';
import { explore, openTestEngine } from 'unwind/testing';
import * as steps from './steps.js';
import { order } from './workflows/order.js';

test('an order is shipped, refunded or refused', async (t) => {
  const engine = await openTestEngine({ workflows: [{ order }], steps });
  t.after(() => engine.close());

  const shipped = await engine.start(order, { cents: 900, address: 'somewhere' });
  assert.equal((await shipped.result()).shippedTo, 'somewhere');

  const undeliverable = await engine.start(order, { cents: 900, address: 'nowhere' });
  await assert.rejects(undeliverable.result(), { type: 'AddressUndeliverable' });
  assert.equal(engine.callsOf('refundPayment').length, 1);

  await assert.rejects(engine.start(order, { cents: -1, address: 'somewhere' }), /cents/);
});

test('no two faults leave an order half done', async () => {
  const { findings } = await explore({ order }, { input: { cents: 900, address: 'somewhere' } });
  assert.deepEqual(findings, []);
});
