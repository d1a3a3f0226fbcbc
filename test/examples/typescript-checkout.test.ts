import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { checkout } from '../../examples/checkout/checkout.ts';
import { startServices } from '../../examples/checkout/services/index.js';
import * as steps from '../../examples/checkout/steps.ts';
import { unwind } from '../support/command.ts';
import { play } from '../support/engine.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

const example = (name) => join(PROJECT, 'examples/checkout', name);

async function shop(order, onRequest = () => undefined) {
  const { url, ledger, close } = await startServices({ onRequest });
  onTestFinished(close);
  const input = { ...JSON.parse(readFileSync(example(`orders/${order}.json`), 'utf8')), services: url };
  return { input, ledger, movements: () => ledger.entries.map(({ kind }) => kind) };
}

test.each(['ships', 'flaky'])('the order that %s is charged once and shipped', async (order) => {
  const { input, movements } = await shop(order);
  const { output } = await play({ checkout }, { steps, input });
  expect(output).toEqual({ orderId: input.orderId, paymentId: 'pay-1', trackingId: 'track-1' });
  expect(movements()).toEqual(['reservation', 'charge', 'shipment']);
});

test('a charge whose every reply is lost is refunded', async () => {
  const lose = ({ route, phase }) => (route === '/payments/charges' && phase === 'after' ? { status: 504 } : undefined);
  const { input, movements } = await shop('ships', lose);
  const { status, error, needsAttention } = await play({ checkout }, { steps, input });
  expect([status, error.status, needsAttention]).toEqual(['faulted', 408, false]);
  expect(movements()).toEqual(['reservation', 'charge', 'refund', 'release']);
});

test('the command runs the files as they are, and an undeliverable order is undone', async () => {
  const { input, ledger, movements } = await shop('undeliverable');
  const { exit, stdout } = await unwind(
    ['run', example('checkout.ts'), '--steps', example('steps.ts'), '--input', JSON.stringify(input)],
    { cwd: scratchFolder().root },
  );
  expect(JSON.parse(stdout)).toMatchObject({ type: 'OrderUndeliverable', cause: { type: 'AddressUndeliverable' } });
  expect([exit, movements(), ledger.balanced()]).toEqual([1, ['reservation', 'charge', 'refund', 'release'], true]);
});
