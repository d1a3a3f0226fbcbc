// Stand-ins for a payment provider and a queue of reviews. They keep nothing.

import { defineStep, type StepContext, type UndoFacts } from 'unwind';

export interface Payment {
  orderId: string;
  cents: number;
}

export interface Hold {
  holdId: string;
}

export const holdFunds = (_: Payment, step: StepContext): Hold => ({ holdId: `hold-${step.idempotencyKey}` });

/** The hold is named by the key of its request, which is known without a reply. */
export const releaseFunds = ({ idempotencyKey }: UndoFacts<Payment, Hold | null>) => ({
  released: `hold-${idempotencyKey}`,
});

export const scoreRisk = defineStep({ readOnly: true }, ({ cents }: Payment) => ({ risky: cents >= 50_000 }));

export const askForReview = ({ orderId }: Payment, step: StepContext) => ({ orderId, replyTo: step.runId });

export const captureFunds = ({ holdId }: Hold) => ({ captured: holdId });
