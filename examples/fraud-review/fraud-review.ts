// A risky payment waits up to three days for a person's verdict. Without an approval, the held funds are released.
//
//   unwind run examples/fraud-review/fraud-review.ts --steps examples/fraud-review/steps.ts \
//     --id review-1 --input '{ "orderId": "order-1", "cents": 90000 }'
//   unwind send --to review-1 --type review.decided --data '{ "approved": true }'    # in another terminal
//
// To see the deadline pass, run it under another id with --virtual-time.

import { Failure, type Run, workflow } from 'unwind/workflow';
import type * as Steps from './steps.ts';

export const fraudReview = workflow(async (run: Run<typeof Steps>, payment: Steps.Payment) => {
  const hold = await run.steps.holdFunds(payment, { undo: { step: 'releaseFunds', after: 'attempt' } });
  const { risky } = await run.steps.scoreRisk(payment);
  if (risky) {
    // lint-ignore effect-without-undo: a verdict on an order that is gone changes nothing
    await run.steps.askForReview(payment);
    const verdict = await run.receive<{ approved?: unknown } | null>('review.decided', { timeout: '3d' });
    if (verdict?.approved !== true) throw new Failure({ type: 'PaymentRejected', status: 403 });
  }
  return run.steps.captureFunds(hold, { commit: true });
});
