import { Failure, workflow } from 'unwind/workflow';

const isPrice = (value) => typeof value?.euros === 'number';
const transformed = (value) => ({ cents: value.euros * 100, ticket: Math.random() });

/** It is async, its result differs each time, and it would refuse its own result. */
const input = {
  '~standard': {
    version: 1,
    vendor: 'tests',
    validate: async (value) =>
      isPrice(value) ? { value: transformed(value) } : { issues: [{ message: 'is no number', path: ['euros'] }] },
  },
};

export const priced = workflow({ input }, async (run, price) => {
  run.onQuery('price', () => price);
  await run.steps.note(price);
  return price;
});

export const parent = workflow(async (run) => {
  const good = await run.child(priced, { euros: 2 });
  const bad = await run.child('priced', { euros: 'two' }).catch((error) => Failure.find(error, 'validation').detail);
  return { good, bad };
});
