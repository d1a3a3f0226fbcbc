import { ApplicationFailure, DefaultFailureConverter, type FailureConverter } from '@temporalio/common';
import { Failure } from '../../../core/failure.ts';
import { recordable } from '../../../core/recordable.ts';
import { toFailure } from '../wire/failures.ts';
import { UNDO_INPUTS } from '../wire/protocol.ts';
import { settings } from './worker-link.ts';

const ATTACHED = Symbol.for(UNDO_INPUTS);

/**
 * A workflow task that fails records nothing but its failure. So the undo inputs that `with` computed in the task become
 * that failure's last cause: a forced cancel needs them, and cannot run the code to get them.
 */
export function attachUndoInputs(bug: unknown, records: object[]): void {
  if (records.length > 0 && typeof bug === 'object' && bug !== null)
    Reflect.defineProperty(bug, ATTACHED, { value: records, configurable: true });
}

function undoInputsOf(bug: unknown): ApplicationFailure | undefined {
  const details = (bug as Record<symbol, object[]> | undefined)?.[ATTACHED];
  return details && ApplicationFailure.create({ type: UNDO_INPUTS, message: 'kept for a forced cancel', details });
}

const standard = new DefaultFailureConverter({ encodeCommonAttributes: settings.encodes });

/** A thrown `Failure` is no `TemporalFailure`, so it fails only the workflow task. This keeps its members in the task's failure. */
export const failureConverter: FailureConverter = {
  errorToFailure(error, ...rest) {
    if (error instanceof Failure) return standard.errorToFailure(toFailure(recordable(error)), ...rest);
    const failure = standard.errorToFailure(error, ...rest);
    const inputs = undoInputsOf(error);
    let last = failure;
    while (last.cause) last = last.cause;
    if (inputs) last.cause = standard.errorToFailure(inputs, ...rest);
    return failure;
  },
  failureToError: (...all) => standard.failureToError(...all),
};
