// Every side effect of the workflows.

import pg from 'pg';
import { defineStep, defineSteps, Failure, type ReconcileQuestion, type StepContext, type UndoFacts } from 'unwind';
import { type Amount, connectProvider, type Movement, type Provider, ProviderError } from './provider.ts';
import type { Order } from './workflows.ts';

type PaidUntil = { customer: string; until: string };

export function paymentSteps(provider: Provider) {
  const move = (kind: Movement['kind']) =>
    defineStep(
      {
        timeout: { attempt: '10s', after: '12h' },
        dependency: { name: 'provider', concurrency: 20, perTenant: { concurrency: 5 } },
        permanent: (error) => error instanceof ProviderError && error.status === 402 && { type: 'Declined' },
        // When the retries end with no answer, the provider is asked what happened before any person is.
        reconcile: { step: 'findPayment', settle: '1m' },
      },
      ({ account, cents }: Amount, step) => provider.create(step.idempotencyKey, { kind, account, cents }, step.signal),
    );

  return {
    charge: move('charge'),
    refund: move('refund'),
    transfer: move('transfer'),
    findPayment: defineStep({ readOnly: true }, async ({ idempotencyKey }: ReconcileQuestion<Amount>, step) => {
      const payment = await provider.find(idempotencyKey, step.signal);
      return payment ? { happened: true, output: payment } : { happened: false };
    }),
  };
}

/** A step with `transaction` commits its writes together with its output, so it happens exactly once. */
function shopSteps(pool: pg.Pool) {
  const addToBalance = 'UPDATE sellers SET balance = balance + $2 WHERE id = $1';
  return {
    reserveStock: defineStep({ transaction: true }, async ({ sku }: Order, { transaction }) => {
      const taken = await transaction.query('UPDATE products SET stock = stock - 1 WHERE sku = $1 AND stock > 0', [
        sku,
      ]);
      if (!taken.rowCount) throw new Failure({ type: 'SoldOut', status: 409, retryable: false });
    }),
    releaseStock: defineStep({ transaction: true }, async ({ input }: UndoFacts<Order>, { transaction }) => {
      await transaction.query('UPDATE products SET stock = stock + 1 WHERE sku = $1', [input.sku]);
    }),
    recordSale: defineStep({ transaction: true }, async (order: Order, { transaction }) => {
      await transaction.query("UPDATE orders SET status = 'paid' WHERE id = $1", [order.id]);
      await transaction.query(addToBalance, [order.seller, order.cents]);
    }),
    recordRefund: defineStep({ transaction: true }, async (order: Order, { transaction }) => {
      await transaction.query("UPDATE orders SET status = 'refunded' WHERE id = $1", [order.id]);
      await transaction.query(addToBalance, [order.seller, -order.cents]);
    }),
    recordPayout: defineStep({ transaction: true }, async ({ account, cents }: Amount, { transaction }) => {
      await transaction.query(addToBalance, [account, -cents]);
    }),
    openMembership: defineStep({ transaction: true }, async (customer: string, { transaction }) => {
      const opened = await transaction.query(
        `INSERT INTO members (customer) VALUES ($1)
         ON CONFLICT (customer) DO UPDATE SET renews = true WHERE NOT members.renews`,
        [customer],
      );
      if (!opened.rowCount) throw new Failure({ type: 'AlreadyMember', status: 409, retryable: false });
    }),
    closeMembership: defineStep({ transaction: true }, async ({ input }: UndoFacts<string>, { transaction }) => {
      await transaction.query('UPDATE members SET renews = false WHERE customer = $1', [input]);
    }),
    extendMembership: defineStep({ transaction: true }, async ({ customer, until }: PaidUntil, { transaction }) => {
      await transaction.query('UPDATE members SET paid_until = $2 WHERE customer = $1', [customer, until]);
    }),
    sellersInCredit: defineStep({ readOnly: true }, async () => {
      const { rows } = await pool.query<{ id: string }>('SELECT id FROM sellers WHERE balance > 0');
      return rows.map(({ id }) => id);
    }),
    balanceOf: defineStep({ readOnly: true }, async (seller: string) => {
      const { rows } = await pool.query<{ balance: number }>('SELECT balance FROM sellers WHERE id = $1', [seller]);
      return rows[0]?.balance ?? 0;
    }),
  };
}

/** A stand-in for your mailer, which only logs. A mail that is lost or sent twice needs no operator. */
const mail = defineStep({ undo: false }, (message: { to: string; text: string }, step: StepContext) =>
  step.log.info('mail', message),
);

export const createSteps = (pool: pg.Pool, provider: Provider) => ({
  ...paymentSteps(provider),
  ...shopSteps(pool),
  mail,
});

/** For `unwind lint`, `unwind replay` and the other commands. The application gives `createSteps` its own pool. */
export default defineSteps(({ onClose }) => {
  const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
  onClose(() => pool.end());
  return createSteps(pool, connectProvider(process.env.PROVIDER_URL ?? ''));
});
