// The checkout as a TypeScript workflow. From the project's root, start the shop's services, then run an order:
//
//   node examples/checkout/serve.js
//   unwind run examples/checkout/checkout.ts --steps examples/checkout/steps.ts \
//     --input-file examples/checkout/orders/undeliverable.json

import { Failure, type Run, workflow } from 'unwind/workflow';
import type * as Steps from './steps.ts';

export const checkout = workflow(async ({ steps }: Run<typeof Steps>, order: Steps.Order) => {
  // A request whose reply was lost may still have had its effect, so each undo is registered before the attempt.
  await steps.reserveStock(order, { undo: { step: 'releaseStock', after: 'attempt' } });
  const { paymentId } = await steps.chargePayment(order, { undo: { step: 'refundPayment', after: 'attempt' } });
  try {
    const { trackingId } = await steps.bookShipment(order, { undo: { step: 'cancelShipment', after: 'attempt' } });
    return { orderId: order.orderId, paymentId, trackingId };
  } catch (cause) {
    if (!Failure.find(cause, 'AddressUndeliverable')) throw cause;
    throw new Failure({ type: 'OrderUndeliverable', status: 422, detail: 'The carrier cannot deliver', cause });
  }
});
