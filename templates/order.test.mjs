import assert from 'node:assert/strict';
import { test } from 'node:test';
import { explore, openTestEngine } from 'unwind/testing';
import * as steps from './steps.mjs';

test('an order that cannot be shipped is refunded', async (t) => {
  const engine = await openTestEngine({ workflows: ['workflows'], steps });
  t.after(() => engine.close());
  const run = await engine.start('order', { cents: 900, address: 'nowhere' });

  await assert.rejects(run.result(), { type: 'AddressUndeliverable' });
  assert.equal(engine.callsOf('refund')[0].input.chargeKey, engine.callsOf('charge')[0].idempotencyKey);
});

test('no two faults leave an order half done', async () => {
  const { findings } = await explore('workflows/order.yaml', { input: { cents: 900, address: 'somewhere' } });
  assert.deepEqual(findings, []);
});
