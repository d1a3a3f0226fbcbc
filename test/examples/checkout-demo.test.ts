import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startNode, unwind } from '../support/command.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

const EXAMPLE = join(PROJECT, 'examples/checkout');

test('the demo ships two orders, undoes a third, and leaves nothing behind', async () => {
  const { root } = scratchFolder();
  const { exit, stdout, stderr } = await startNode([join(EXAMPLE, 'demo.js')], { cwd: root, env: { TMPDIR: root } })
    .result;

  expect({ exit, stderr }).toEqual({ exit: 0, stderr: '' });
  expect(stdout).toMatch(/order-1 completed[^]*retrying in[^]*retrying in[^]*order-2 completed/);
  expect(stdout).toMatch(/refund +succeeded[^]*release +succeeded[^]*order-3 faulted with AddressUndeliverable/);
  expect(stdout).toMatch(/order-2 +4 +\$48\.00 +1 +reservation, charge, shipment\n/);
  expect(stdout).toMatch(/order-3 +0 +\$0\.00 +0 +reservation, charge, refund, release\n/);
  expect(stdout).toContain('The ledger balances');
  expect(readdirSync(root)).toEqual(['node_modules']);
});

test('the demo fails if the workflow forgets to refund', async () => {
  const { path, write } = scratchFolder({ 'package.json': '{ "type": "module" }' });
  cpSync(EXAMPLE, path('copy'), { recursive: true });
  const workflow = readFileSync(path('copy/checkout.yaml'), 'utf8');
  write('copy/checkout.yaml', workflow.replace('/payments/refunds', '/shipping/cancellations'));

  const { exit, stdout } = await startNode([path('copy/demo.js')]).result;
  expect(stdout).toContain('The ledger does not balance');
  expect(exit).toBe(1);
});

test('serve.js serves `unwind run`, and prints its ledger on Ctrl-C', async () => {
  const shop = startNode([join(EXAMPLE, 'serve.js'), '0']);
  let greeting = '';
  shop.child.stdout.on('data', (text) => (greeting += text));
  await shop.printed(/Ctrl-C/);
  const order = JSON.parse(readFileSync(join(EXAMPLE, 'orders/ships.json'), 'utf8'));
  const input = JSON.stringify({ ...order, services: /http:[\d/.]+:\d+/.exec(greeting)[0] });

  const { stdout } = await unwind(['run', join(EXAMPLE, 'checkout.yaml'), '--input', input], {
    cwd: scratchFolder().root,
  });
  expect(JSON.parse(stdout)).toEqual({ orderId: 'order-1', paymentId: 'pay-1', trackingId: 'track-1' });
  shop.child.kill('SIGINT');
  expect(await shop.result).toMatchObject({ exit: 0, stdout: expect.stringMatching(/\$39\.00[^]*ledger balances/) });
});
