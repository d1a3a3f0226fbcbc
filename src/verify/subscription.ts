import type { SUBSCRIPTION_ACTIONS } from '../core/calls.ts';
import type { StepRequest } from '../core/host.ts';

interface SubscriptionStep {
  action: (typeof SUBSCRIPTION_ACTIONS)[number];
  /** How many milliseconds a `receive` waits for a message. */
  wait: number;
}

/** An AsyncAPI subscription makes one step for each message, and others to acknowledge and close. */
export const subscriptionOf = ({ step, input }: StepRequest): SubscriptionStep | undefined =>
  step === 'asyncapi' ? (input as { subscription?: SubscriptionStep }).subscription : undefined;
