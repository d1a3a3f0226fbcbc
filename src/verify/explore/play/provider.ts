import { z } from 'zod';
import { type Duration, toMilliseconds } from '../../../core/duration.ts';
import { messageOf } from '../../../core/failure.ts';
import { fields } from '../../../dsl/compile/shapes.ts';

/** How the provider behind a step behaves. */
export interface Provider {
  /** How long after its caller has given up it may still carry out a request. */
  delay?: Duration;
  /** For a step that reads: how long an effect may take to show in its answers. */
  lag?: Duration;
  /** How long it remembers a key, or `'forever'`. */
  window?: Duration;
  /** Whether it saves a 500 under the key, and repeats it. */
  keepsErrors?: boolean;
}

const durationOr = (...words: unknown[]) =>
  z.unknown().superRefine((given, context) => {
    try {
      if (!words.includes(given)) toMilliseconds(given);
    } catch (error) {
      context.addIssue(messageOf(error));
    }
  });

export const providerShape = fields({
  delay: durationOr(),
  lag: durationOr(),
  window: durationOr('forever'),
  keepsErrors: z.boolean(),
} satisfies Record<keyof Provider, z.ZodType>).partial();
