import type { OptionShape } from '../core/option-shape.ts';

// The allowed option names. The settings inside a step's policy are checked where the policy is parsed.

const POLICY = {
  retry: true,
  timeout: true,
  readOnly: true,
  idempotency: true,
  dependency: true,
  whenUnavailable: true,
  reconcile: true,
  tenant: true,
} satisfies OptionShape;

export const CALL: OptionShape = { ...POLICY, undo: true, commit: [true, false] };
export const UNDO: OptionShape = {
  ...POLICY,
  idempotency: { window: true },
  step: true,
  with: true,
  after: ['success', 'attempt'],
  settle: true,
  onFailure: ['continue', 'block'],
};
export const WAIT: OptionShape = { timeout: true };
export const RECEIVE: OptionShape = { timeout: true, where: true, match: true };
export const UPDATE: OptionShape = { validate: true };
export const SCOPE: OptionShape = { timeout: true, final: [true, false] };
export const MAP: OptionShape = { concurrency: true };
export const CHILD: OptionShape = { id: true, commit: [true, false] };
export const START: OptionShape = { id: true };
