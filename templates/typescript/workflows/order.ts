import { type Run, workflow } from 'unwind/workflow';
import { z } from 'zod';
import type * as Steps from '../steps.js';

const Order = z.object({ cents: z.number().int().positive(), address: z.string() });

export const order = workflow({ input: Order }, async ({ steps }: Run<typeof Steps>, { cents, address }) => {
  await steps.chargePayment(
    { cents },
    {
      retry: { limit: { attempt: { count: 5 } } },
      // Registered before the attempt, since a charge whose reply was lost may still have gone through.
      undo: { step: 'refundPayment', after: 'attempt' },
    },
  );
  // Once the parcel has left, nothing is undone.
  return steps.bookShipment({ address }, { retry: { limit: { attempt: { count: 5 } } }, commit: true });
});
