import { DefaultFailureConverter, type FailureConverter } from '@temporalio/common';
import { Failure } from '../../../core/failure.ts';
import { recordable } from '../../../core/recordable.ts';
import { toFailure } from '../wire/failures.ts';
import { settings } from './settings.ts';

const standard = new DefaultFailureConverter({ encodeCommonAttributes: settings.encodes });

/** A Failure is none of Temporal's, so one that is thrown fails only the workflow task. It keeps its members there. */
export const failureConverter: FailureConverter = {
  errorToFailure: (error, ...rest) =>
    standard.errorToFailure(error instanceof Failure ? toFailure(recordable(error)) : error, ...rest),
  failureToError: (...all) => standard.failureToError(...all),
};
