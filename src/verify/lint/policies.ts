import type { StepPolicy } from '../../core/policy.ts';
import type { StepRegistry } from '../../steps/registry.ts';

/** What the steps module says about a step, if there is one. */
export type Defaults = (step: string) => StepPolicy;

export const defaultsOf =
  (steps: StepRegistry | undefined): Defaults =>
  (step) =>
    steps?.policyFor({ id: '', task: '', step, input: null, keySeed: '', policy: {} }) ?? {};

/** Whether a reply with this status would be the same next time. A conflict may pass. */
export const isPermanentStatus = (status: unknown): boolean =>
  typeof status === 'number' && status >= 400 && status < 500 && ![408, 409, 425, 429].includes(status);
