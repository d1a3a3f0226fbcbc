import { defineStep, defineSteps } from 'unwind';
import { type Run, workflow } from 'unwind/workflow';

export const steps = defineSteps(async ({ onClose }) => {
  onClose(() => {});
  return {
    charge: defineStep({}, async (amount: number) => ({ id: String(amount) })),
    refund: async (facts: { output: { id: string } }, step) => `${facts.output.id} ${step.idempotencyKey}`,
  };
});

class Billing {
  total = 0;
  bill(amount: number) {
    return (this.total += amount);
  }
}
export const billing = defineSteps(() => new Billing());

export const ofFactory = workflow(async (run: Run<typeof steps>) => {
  const { id } = await run.steps.charge(5, { undo: 'refund' });
  // @ts-expect-error: the amount is a number
  await run.steps.charge('5');
  // @ts-expect-error: there is no such step
  await run.steps.charge(5, { undo: 'refnd' });
  return id satisfies string;
});

export const ofModule = workflow(async (run: Run<{ default: typeof billing; helper: () => void }>) => {
  // @ts-expect-error: the module's other exports are not steps
  await run.steps.helper();
  return (await run.steps.bill(5)) satisfies number;
});
