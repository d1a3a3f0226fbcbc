import { workflow } from 'unwind/workflow';

export const checkout = workflow(async ({ steps }, order) => {
  await steps.reserve(order, { undo: { step: 'release', with: () => order } });
  await steps.charge(order, { undo: { step: 'refund', with: () => order } });
  return steps.ship(order);
});
