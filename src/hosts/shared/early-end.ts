import { type Attempts, giveUp } from '../../core/attempts.ts';
import type { StepOutcome, StepRequest, StepSuccess } from '../../core/host.ts';
import { windowStartOf } from '../../core/key-window.ts';
import type { Resolution } from '../../core/notes.ts';
import { type Problem, standardProblem } from '../../core/problem.ts';

/**
 * How a step that is still making attempts ends when its scope is cancelled or an operator resolves it. The host stops
 * the attempt in flight and waits for it, since a success counts instead. Temporal's sandbox imports this file.
 */
export class EarlyEnd {
  private resolution: Resolution | undefined;
  private cancellation: Problem | undefined;

  constructor(private readonly request: StepRequest) {}

  /** Whether the attempt in flight should be stopped, and no other started. */
  get isRequested(): boolean {
    return this.resolution !== undefined || this.cancellation !== undefined;
  }

  get isResolution(): boolean {
    return this.resolution !== undefined;
  }

  /** `error` is the outcome's error if no attempt has failed. */
  cancel(error: Problem): void {
    this.cancellation = error;
  }

  resolve(resolution: Resolution, attempts: Attempts): void {
    this.resolution = resolution;
    // The operator could see how earlier attempts ended. Only an attempt that is stopped from now on leaves a doubt.
    attempts.interrupted = undefined;
  }

  /** The step's outcome once no attempt is in flight, if an early end was requested. A resolution wins over a cancel. */
  outcome(attempts: Attempts): StepOutcome | undefined {
    const { resolution, cancellation } = this;
    const { lastError, late, interrupted, abandoned } = attempts;
    if (!resolution) return cancellation && giveUp(attempts, 'cancelled', lastError ?? cancellation);
    if (resolution.status === 'succeeded')
      return { ...resolution, keptUntil: 0, mayBeDoubled: interrupted && this.isUndoneByHand };
    const error = lastError ?? standardProblem('runtime', 'an operator failed this step');
    const unknownSince = windowStartOf(attempts);
    // The operator says that the earlier attempts had no effect, but the provider may have seen their key.
    const turnedAwayAt = unknownSince ?? attempts.turnedAwayAt;
    return { status: 'failed', error, late, turnedAwayAt, ...(interrupted && { unknownSince, abandoned }) };
  }

  /** The step's outcome when an attempt has succeeded, which overrides a resolution. */
  afterSuccess(success: StepSuccess): StepSuccess {
    return this.resolution ? { ...success, overtookResolve: true, mayBeDoubled: this.isUndoneByHand } : success;
  }

  /** An undo that an operator has done by hand is done twice if an attempt does it too. */
  private get isUndoneByHand(): boolean | undefined {
    return this.request.undoing && this.resolution?.status === 'succeeded';
  }
}
