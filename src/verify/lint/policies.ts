import { toMilliseconds } from '../../core/duration.ts';
import type { StepPolicy } from '../../core/policy.ts';
import { standardName } from '../../core/problem.ts';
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

/** Whether a step that fails with an error of this type may have had its effect all the same. */
export const mayLeaveEffect = (type: string): boolean =>
  ['timeout', 'communication'].includes(standardName(type) ?? type);

/** A wait of a day or more between the passes of a loop makes them periods, such as the months of a subscription. */
const SHORTEST_PERIOD = 86_400_000;

export function isPeriod(duration: unknown): boolean {
  try {
    return toMilliseconds(duration) >= SHORTEST_PERIOD;
  } catch {
    return false;
  }
}
