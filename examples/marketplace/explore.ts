// The explorer's set-up for the checkout: two customers want the last atlas.

import assert from 'node:assert/strict';
import { Failure, type UndoFacts } from 'unwind';
import type { Fakes } from 'unwind/testing';
import { FakeProvider } from './fake-provider.ts';
import { paymentSteps } from './steps.ts';
import type { Order } from './workflows.ts';

export const inputs: Order[] = ['ann', 'bob'].map((customer) => ({
  id: `order-${customer}`,
  customer,
  seller: 'bindery',
  sku: 'atlas',
  cents: 12_000,
}));

/** The payment steps are the real ones, on the fake provider. Those that need PostgreSQL work on `shop`. */
export function fakes(): Fakes {
  const provider = new FakeProvider();
  const { charge, refund, findPayment } = paymentSteps(provider);
  const shop = { stock: { atlas: 1 } as Record<string, number>, sold: new Set<string>() };
  const add = (sku: string, count: number) => void (shop.stock[sku] = (shop.stock[sku] ?? 0) + count);
  return {
    state: { ledger: provider.ledger, shop },
    steps: {
      charge,
      refund,
      findPayment,
      reserveStock({ sku }: Order) {
        if (!shop.stock[sku]) throw new Failure({ type: 'SoldOut', status: 409, retryable: false });
        add(sku, -1);
      },
      releaseStock: ({ input }: UndoFacts<Order>) => add(input.sku, 1),
      recordSale: ({ id }: Order) => void shop.sold.add(id),
    },
    invariant() {
      assert.equal(shop.stock.atlas, 1 - shop.sold.size, 'the one atlas is either in stock or sold');
      for (const { id, customer, cents } of inputs)
        assert.equal(provider.balances()[customer] ?? 0, shop.sold.has(id) ? -cents : 0, `${customer}'s balance`);
    },
  };
}
