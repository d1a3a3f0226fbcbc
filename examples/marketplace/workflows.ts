// The marketplace's processes. They import only the types of the steps.

import { type Run, workflow } from 'unwind/workflow';
import { z } from 'zod';
import type { Amount } from './provider.ts';
import type steps from './steps.ts';

type Steps = typeof steps;

const Order = z.object({
  id: z.string(),
  customer: z.string(),
  seller: z.string(),
  sku: z.string(),
  cents: z.int().min(50, 'the provider takes no less than 50 cents'),
});
export type Order = z.infer<typeof Order>;

const tagsOf = ({ id, customer, seller }: Order) => ({ order: id, customer, seller });

const refundIt = { step: 'refund', with: ({ input }: { input: Amount }) => input } as const;

/** Waits for the provider's webhook, which may have come already. */
const cleared = (run: Run<Steps>, paymentId: string) =>
  run.receive('payment.cleared', { match: { paymentId }, timeout: '1h' });

export const checkout = workflow({ input: Order, tags: tagsOf }, async (run: Run<Steps>, order) => {
  await run.steps.reserveStock(order, { undo: 'releaseStock' });
  const payment = await run.steps.charge(
    { account: order.customer, cents: order.cents },
    // The customer is waiting. After three attempts with no answer, the step's reconciler asks what happened.
    { undo: refundIt, tenant: order.seller, retry: { delay: '250ms', limit: { attempt: { count: 3 } } } },
  );
  await cleared(run, payment.id);
  await run.steps.recordSale(order, { commit: true });
  await run.steps.mail({ to: order.customer, text: `Your ${order.sku} is on its way.` });
  return { paymentId: payment.id };
});

const PRICES = { basic: 500, plus: 1500 };
const Membership = z.object({ customer: z.string(), plan: z.enum(['basic', 'plus']).default('basic') });

/** Bills every month until it is cancelled, or a payment fails. */
export const membership = workflow(
  { input: Membership, tags: ({ customer }) => ({ customer }) },
  async (run: Run<Steps>, { customer, plan }) => {
    await run.steps.openMembership(customer, { undo: 'closeMembership' });
    const joined = new Date();
    for (let month = 1; ; month++) {
      const until = monthsAfter(joined, month);
      // A month that is paid for is final: a later cancel or failure does not refund it.
      await run.scope(
        async (run) => {
          const payment = await run.steps.charge({ account: customer, cents: PRICES[plan] }, { undo: refundIt });
          await cleared(run, payment.id);
          await run.steps.extendMembership({ customer, until });
        },
        { final: true },
      );
      await run.sleepUntil(until);
    }
  },
);

/** Every month has a 28th. */
const monthsAfter = (date: Date, months: number) =>
  new Date(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + months, Math.min(date.getUTCDate(), 28))).toISOString();

/** Each seller's payout is a detached run, so one that fails or is slow holds up no other. */
export const nightlyPayouts = workflow(
  { schedule: { cron: '30 2 * * *', timezone: 'Europe/Paris' } },
  async (run: Run<Steps>) => {
    const night = new Date(run.scheduledAt).toISOString();
    const sellers = await run.steps.sellersInCredit();
    return run.map(sellers, (run, seller) => run.start(payout, { seller }, { id: `payout-${seller}-${night}` }));
  },
);

export const payout = workflow(
  {
    input: z.object({ seller: z.string() }),
    tags: ({ seller }) => ({ seller }),
    // Without the lock, tonight's payout could read a balance that last night's is still paying.
    lock: ({ seller }) => `seller:${seller}`,
  },
  async ({ steps }: Run<Steps>, { seller }) => {
    const amount = { account: seller, cents: await steps.balanceOf(seller) };
    if (amount.cents <= 0) return { cents: 0 };
    await steps.transfer(amount, { tenant: seller, commit: true });
    await steps.recordPayout(amount);
    return { cents: amount.cents };
  },
);

interface RefundMessages {
  signals: { decision: { approved: boolean; by: string } };
}

export const refundRequest = workflow(
  { input: Order, tags: tagsOf },
  async (run: Run<Steps, RefundMessages>, order) => {
    await run.steps.mail({ to: 'support', text: `Please decide on a refund of order ${order.id}.` });
    const { approved, by } = await run.receive('decision', { timeout: '7d' });
    run.tag({ decidedBy: by });
    if (!approved) return { refunded: false };
    await run.steps.refund({ account: order.customer, cents: order.cents }, { tenant: order.seller, commit: true });
    await run.steps.recordRefund(order);
    return { refunded: true };
  },
);
