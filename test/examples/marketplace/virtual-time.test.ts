import { Failure } from 'unwind';
import { openTestEngine } from 'unwind/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FakeProvider } from '../../../examples/marketplace/fake-provider.ts';
import { ProviderError } from '../../../examples/marketplace/provider.ts';
import { createSteps } from '../../../examples/marketplace/steps.ts';
import * as workflows from '../../../examples/marketplace/workflows.ts';

const { checkout, membership, nightlyPayouts, refundRequest } = workflows;
const ORDER = { id: 'order-1', customer: 'ann', seller: 'pottery', sku: 'teapot', cents: 3900 };

/** The payment steps are real. Those that need PostgreSQL get replies, and keep the sellers' balances in `owed`. */
async function open(owed = {}) {
  const provider = new FakeProvider();
  const writes = 'reserveStock releaseStock recordSale recordRefund openMembership extendMembership closeMembership';
  const engine = await openTestEngine({
    now: '2030-01-31T12:00:00Z',
    workflows: [workflows],
    steps: createSteps(undefined, provider),
    replies: {
      ...Object.fromEntries(writes.split(' ').map((step) => [step, null])),
      sellersInCredit: () => Object.keys(owed).filter((seller) => owed[seller] > 0),
      balanceOf: (seller) => owed[seller],
      recordPayout: ({ account, cents }) => void (owed[account] -= cents),
    },
  });
  onTestFinished(() => engine.close());
  const payments = () => [...provider.ledger.values()];
  return {
    engine,
    provider,
    kinds: () => payments().map(({ kind }) => kind),
    clear: () => engine.publish({ type: 'payment.cleared', data: { paymentId: payments().at(-1).id } }),
    advanceTo: (date) => engine.advance(new Date(date) - engine.now),
  };
}

describe('billing', () => {
  /** A member whose first two months have cleared, and who has just been charged for the third. */
  async function inThirdMonth() {
    const world = await open();
    const run = await world.engine.start(membership, { customer: 'ann', plan: 'plus' });
    for (const due of ['2030-02-28', '2030-03-28']) {
      await world.clear();
      await world.advanceTo(due);
    }
    return { ...world, run };
  }

  test('a cancel between two bills keeps every month, and ends the billing', async () => {
    const { engine, provider, run, clear, kinds } = await inThirdMonth();
    await clear();
    await engine.advance('10d');
    await run.cancel();
    await engine.advance('365d');

    expect((await run.show()).status).toBe('cancelled');
    expect(kinds()).toEqual(['charge', 'charge', 'charge']);
    expect(provider.balances()).toEqual({ ann: -4500 });
    const days = engine.callsOf('charge').map(({ at }) => at.slice(0, 10));
    expect(days).toEqual(['2030-01-31', '2030-02-28', '2030-03-28']);
    expect(engine.callsOf('extendMembership').at(-1).input.until).toBe('2030-04-28T00:00:00.000Z');
    expect(engine.callsOf('closeMembership')).toHaveLength(1);
  });

  test.each([
    ['a cancel', 'cancelled', ({ run }) => run.cancel()],
    ['an hour with no webhook', 'faulted', ({ engine }) => engine.advance('1h')],
  ])('%s in the middle of a bill refunds only that month', async (_, status, end) => {
    const world = await inThirdMonth();
    await end(world);

    expect((await world.run.show()).status).toBe(status);
    expect(world.kinds()).toEqual(['charge', 'charge', 'charge', 'refund']);
    expect(world.provider.balances()).toEqual({ ann: -3000 });
  });
});

describe('payouts', () => {
  test('a seller whose transfer is declined holds up no other, and is paid the next night', async () => {
    const owed = { bindery: 12_000, pottery: 3900, smithy: 0 };
    const { engine, provider } = await open(owed);
    provider.frozen.add('bindery');
    const ids = await (await engine.start(nightlyPayouts)).result();

    expect(ids).toEqual(['payout-bindery-2030-01-31T12:00:00.000Z', 'payout-pottery-2030-01-31T12:00:00.000Z']);
    await expect(engine.run(ids[0]).result()).rejects.toMatchObject({ type: 'Declined' });
    expect(provider.balances()).toEqual({ pottery: 3900 });

    provider.frozen.clear();
    await engine.advance('1d');
    await engine.start(nightlyPayouts);
    expect(provider.balances()).toEqual({ bindery: 12_000, pottery: 3900 });
    expect(owed).toEqual({ bindery: 0, pottery: 0, smithy: 0 });
  });

  test("a payout that is still retrying is not paid again by the next one's", async () => {
    const { engine, provider } = await open({ pottery: 3900 });
    provider.create = () => Promise.reject(new ProviderError(503));
    await engine.start(nightlyPayouts);
    await engine.advance('10m');
    await engine.start(nightlyPayouts);
    delete provider.create;
    await engine.advance('10m');

    expect(await engine.count({ workflow: 'payout', status: 'completed' })).toBe(2);
    expect(provider.balances()).toEqual({ pottery: 3900 });
  });
});

test('a charge that never reached the provider frees the stock, and needs no operator', async () => {
  const { engine, provider } = await open();
  provider.create = () => Promise.reject(new ProviderError(500));
  const run = await engine.start(checkout, ORDER);

  await expect(run.result()).rejects.toBeInstanceOf(Failure);
  expect(engine.callsOf('findPayment').at(-1).output).toEqual({ happened: false });
  expect(engine.callsOf('releaseStock')).toHaveLength(1);
  expect(await engine.count({ needsAttention: true })).toBe(0);
});

test('a refund that is refused, or is not decided in a week, moves no money', async () => {
  const { engine, kinds } = await open();
  const refused = await engine.start(refundRequest, ORDER);
  const forgotten = await engine.start(refundRequest, { ...ORDER, id: 'order-2' });
  await refused.send({ type: 'decision', data: { approved: false, by: 'support' } });

  expect(await refused.result()).toEqual({ refunded: false });
  await expect(forgotten.result()).rejects.toMatchObject({ status: 408 });
  expect(kinds()).toEqual([]);
});
