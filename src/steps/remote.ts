import { standardFailure } from '../core/failure.ts';
import type { StepContext } from './context.ts';
import { defineStep, type StepDefinition } from './registry.ts';

const REMOTE = Symbol.for('unwind.remote-step');

interface Remote {
  taskQueue: string;
  /** The activity's type. Defaults to the name that the step is exported under. */
  activity?: string;
}

/**
 * A step that is an activity of some other Temporal worker, in any language.
 *
 * ```ts
 * export const scoreOrder = remoteStep<Order, Score>({ taskQueue: 'fraud', timeout: { attempt: '30s' } });
 * ```
 */
export function remoteStep<Input = unknown, Output = unknown>(
  options: Remote & Pick<StepDefinition, 'retry' | 'timeout' | 'readOnly' | 'idempotency' | 'undo'>,
): (input: Input, step: StepContext) => Promise<Output> {
  const { taskQueue, activity, ...policy } = options ?? {};
  if (typeof taskQueue !== 'string' || taskQueue === '') throw new TypeError('remoteStep needs a taskQueue');
  if ('permanent' in policy) throw new TypeError('remoteStep has no option "permanent": its own worker decides that');
  const refuse = (): Promise<Output> => {
    const detail = `this step is served on the task queue ${taskQueue}, and runs only on Temporal`;
    return Promise.reject(standardFailure('configuration', detail, { retryable: false, outcomeUnknown: false }));
  };
  return Object.assign(defineStep<Input, Promise<Output>>(policy, refuse), { [REMOTE]: { taskQueue, activity } });
}

export const remoteOf = (step: unknown): Remote | undefined => (step as { [REMOTE]?: Remote } | undefined)?.[REMOTE];
