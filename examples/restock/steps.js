import { defineStep, Failure } from 'unwind';

/** Stands in for a supplier, which has lamps from the fourth time of asking, and never has anything else. */
const supplier = {
  asked: 0,
  hasStock(sku) {
    return ++this.asked >= 4 && sku === 'lamp';
  },
};

export const checkStock = defineStep({ readOnly: true }, ({ sku }) => {
  if (supplier.hasStock(sku)) return { sku };
  throw new Failure({ type: 'NotYetInStock', status: 404, benign: true, retryAfter: '15m' });
});

export function placeOrder({ sku }, step) {
  return { sku, ordered: true, reference: step.idempotencyKey };
}
