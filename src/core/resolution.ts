import type { Attempts } from './attempts.ts';
import type { StepFailure, StepOutcome, StepRequest } from './host.ts';
import type { Resolution } from './notes.ts';
import { standardProblem } from './problem.ts';

// How a step that is still making attempts ends when an operator resolves it. The host stops the attempt in flight first.

/** Whether an operator says that they did this undo by hand. If an attempt does it too, it is done twice. */
const isUndoByHand = ({ undoing }: StepRequest, { status }: Resolution) => undoing && status === 'succeeded';

/**
 * The outcome when no attempt has succeeded. If the resolve interrupted an attempt, the operator cannot have known its
 * result, so a failed outcome stays unknown.
 */
export function outcomeOfResolution(request: StepRequest, attempts: Attempts, resolution: Resolution): StepOutcome {
  const { lastError, late, interrupted, unknownSince, abandoned } = attempts;
  if (resolution.status === 'succeeded')
    return { ...resolution, keptUntil: 0, mayBeDoubled: interrupted && isUndoByHand(request, resolution) };
  const error = lastError ?? standardProblem('runtime', 'an operator failed this step');
  return { status: 'failed', error, late, ...(interrupted && { unknownSince, abandoned }) };
}

/** The outcome when the attempt in flight succeeded, which overrides the resolution. */
export function outcomeDespiteResolution(
  request: StepRequest,
  success: Exclude<StepOutcome, StepFailure>,
  resolution: Resolution,
): StepOutcome {
  return { ...success, overtookResolve: true, mayBeDoubled: isUndoByHand(request, resolution) };
}
