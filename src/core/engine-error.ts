/**
 * Why the engine could not do what it was asked. It is never a run's own failure.
 * - `invalid`: the request or the settings are wrong.
 * - `not-found`: there is no such run or workflow.
 * - `removed`: the run ended, and retention has removed it.
 * - `conflict`: the run is not in a state that allows it.
 * - `encoding`: stored data could not be decoded.
 * - `unavailable`: the storage cannot be used, or the engine is closed.
 */
export class EngineError extends Error {
  override readonly name = 'EngineError';

  constructor(
    readonly code: 'invalid' | 'not-found' | 'removed' | 'conflict' | 'encoding' | 'unavailable',
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
