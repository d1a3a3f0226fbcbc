import { expect, test } from 'vitest';
import { codeIn } from '../docs/pages.ts';
import { unwind } from '../support/command.ts';
import { scratchFolder } from '../support/folder.ts';

const STEPS = `
import { Failure } from 'unwind';
export const chargePayment = ({ orderId }) => ({ paymentId: 'for-' + orderId });
export const refundPayment = ({ paymentId }) => console.error('refunded ' + paymentId);
export function bookShipment() {
  throw new Failure({ type: 'AddressUndeliverable', status: 422, retryable: false });
}
`;

test("the README's workflow refunds the charge when shipping fails", async () => {
  const workflow = codeIn('README.md', 'name: order');
  const { root: cwd } = scratchFolder({ 'order.yaml': workflow, 'steps.mjs': STEPS });
  const args = ['run', 'order.yaml', '--steps', 'steps.mjs', '--input', '{"orderId":"o"}'];
  expect(await unwind(args, { cwd })).toMatchObject({ exit: 1, stderr: expect.stringContaining('refunded for-o') });
});
