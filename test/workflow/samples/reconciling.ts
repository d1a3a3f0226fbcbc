// Compiled by types.test.ts, and never run.

import { expectTypeOf } from 'vitest';
import { defineStep, type ReconcileAnswer, type ReconcileQuestion, type UndoFacts } from 'unwind';
import { type Run, workflow } from 'unwind/workflow';
import type { Order, Payment } from './steps.ts';

declare function lookUp(key: string): Promise<Payment | undefined>;
type Question = ReconcileQuestion<Order>;

const steps = {
  charge: (order: Order): Payment => ({ paymentId: order.id }),
  mail: (order: Order): void => void order,
  refund: ({ output }: UndoFacts<Order, Payment>) => output.paymentId,
  async annotated({ idempotencyKey }: Question): Promise<ReconcileAnswer<Payment>> {
    const output = await lookUp(idempotencyKey);
    return output ? { happened: true, output } : { happened: false };
  },
  /** Without an annotation, `happened` is inferred as a boolean. */
  inferred: defineStep({ timeout: { attempt: '5s' } }, async ({ idempotencyKey }: { idempotencyKey: string }) => {
    const output = await lookUp(idempotencyKey);
    return output ? { happened: true, output } : { happened: false };
  }),
  withNoOutput: ({ input }: Question) => ({ happened: input.cents > 0 }),
  withAnotherOutput: ({ input }: Question): ReconcileAnswer<number> => ({ happened: true, output: input.cents }),
  withAnotherName: ({ input }: Question) => ({ happened: true, result: { paymentId: input.id } }),
  forAnotherInput: ({ input }: ReconcileQuestion<string>) => ({ happened: true, output: { paymentId: input } }),
  withNoAnswer: ({ idempotencyKey }: Question) => lookUp(idempotencyKey),
};

export const accepted = workflow(async ({ steps: call }: Run<typeof steps>, order: Order) => {
  expectTypeOf(await call.charge(order, { reconcile: 'annotated', undo: 'refund' })).toEqualTypeOf<Payment>();
  await call.charge(order, { reconcile: { step: 'inferred', settle: '10m', retry: { delay: '1m' } } });
  await call.mail(order, { reconcile: 'withNoOutput' });
  await call.charge(order, { undo: { step: 'refund', reconcile: { step: 'inferred', settle: '1m' } } });
});

export const untyped = workflow((run: Run) => run.steps.charge!({}, { reconcile: 'findCharge' }));

export const refused = workflow(async ({ steps: call }: Run<typeof steps>, order: Order) => {
  // @ts-expect-error: no such step
  await call.charge(order, { reconcile: 'anotated' });
  // @ts-expect-error: the same, in the long form
  await call.charge(order, { reconcile: { step: 'anotated' } });
  // @ts-expect-error: the same, on an undo
  await call.charge(order, { undo: { step: 'refund', reconcile: 'anotated' } });
  // @ts-expect-error: a reconciler is given by its name
  await call.charge(order, { reconcile: steps.annotated });
  // @ts-expect-error: a misspelt setting
  await call.charge(order, { reconcile: { step: 'annotated', setle: '10m' } });
  // @ts-expect-error: it takes no question
  await call.charge(order, { reconcile: 'refund' });
  // @ts-expect-error: it is for another step's input
  await call.charge(order, { reconcile: 'forAnotherInput' });
  // @ts-expect-error: it gives the payment, and not an answer
  await call.charge(order, { reconcile: 'withNoAnswer' });
  // @ts-expect-error: its output is not a payment
  await call.charge(order, { reconcile: 'withAnotherOutput' });
  // @ts-expect-error: the workflow would get null for its payment
  await call.charge(order, { reconcile: 'withNoOutput' });
  // @ts-expect-error: the same, since the payment is not in `output`
  await call.charge(order, { reconcile: 'withAnotherName' });
});
