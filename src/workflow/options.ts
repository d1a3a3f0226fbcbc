import type { Shape } from '../core/option-shape.ts';

// The names that options may have. What is inside a step's policy is checked where the policy is read.

const POLICY = {
  retry: true,
  timeout: true,
  readOnly: true,
  idempotency: true,
  dependency: true,
  whenUnavailable: true,
} satisfies Shape;

export const CALL: Shape = { ...POLICY, undo: true, commit: [true, false] };
export const UNDO: Shape = {
  ...POLICY,
  idempotency: { window: true },
  step: true,
  with: true,
  after: ['success', 'attempt'],
  settle: true,
  onFailure: ['continue', 'block'],
};
export const WAIT: Shape = { timeout: true };
export const RECEIVE: Shape = { timeout: true, where: true };
export const UPDATE: Shape = { validate: true };
export const CHILD: Shape = { commit: [true, false] };
