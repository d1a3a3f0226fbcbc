import { workflow } from 'unwind/workflow';

export const paying = workflow(({ steps }) =>
  steps.charge(
    {},
    {
      undo: { step: 'refund', with: ({ output }) => ({ payment: output }) },
      retry: { limit: { attempt: { count: 0 } } },
    },
  ),
);
