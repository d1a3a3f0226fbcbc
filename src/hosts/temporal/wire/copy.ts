import { digestOf } from '../../../core/answers.ts';
import type { StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { UndoPlan } from '../../../core/state.ts';
import { sizeOf } from './payloads.ts';

// A replay gives the workflow its activities' results, but not the arguments that they were scheduled with. So for
// TypeScript, whose code may have changed since, the worker hands a copy of the call back with the step's outcome.

export interface CallCopy {
  /** Absent if there was no room. `digest` then tells whether the code still has the same input. */
  input?: Json;
  undo?: UndoPlan;
  digest?: string;
  /** The step's undo has a `with`. The workflow records the result of `with` if and only if this is set. */
  isComputed?: boolean;
}

/** A copy that takes at most about `room` bytes. */
export function copyOf({ input, undo }: Pick<StepRequest, 'input' | 'undo'>, room: number): CallCopy {
  // An undo plan without `afterAttempt` is worked out again on replay, or recorded when the step has succeeded.
  const whole = { input, undo: undo?.afterAttempt ? undo : undefined, isComputed: undo?.isComputed };
  return sizeOf(whole) <= room ? whole : { digest: digestOf(input), isComputed: undo?.isComputed };
}
