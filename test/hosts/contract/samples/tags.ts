import { workflow } from 'unwind/workflow';

const tags = ({ customer }) => ({ customer: customer.id });

export const order = workflow({ tags }, async (run, { customer, isNext }) => {
  if (isNext) return run.steps.ship({});
  run.tag({ payment: await run.steps.pay({}), channel: null });
  await run.child('receipt', { customer });
  await run.child('receipt', {});
  await run.child('letter', { to: customer.id });
  return run.continueAsNew({ isNext: true });
});

export const receipt = workflow({ tags }, () => null);
