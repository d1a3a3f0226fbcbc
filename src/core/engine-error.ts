const ENGINE_ERROR = Symbol.for('unwind.engine-error');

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

  static {
    Object.defineProperty(this.prototype, ENGINE_ERROR, { value: true });
  }

  /** Also true of an error from another copy of this package, which a bundled application on Temporal has. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return this === EngineError
      ? ENGINE_ERROR in Object(value)
      : Function.prototype[Symbol.hasInstance].call(this, value);
  }
}
