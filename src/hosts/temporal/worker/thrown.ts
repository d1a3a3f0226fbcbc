import { ApplicationFailure, defaultFailureConverter } from '@temporalio/common';
import { Failure } from '../../../core/failure.ts';
import type { StepFunction } from '../../../steps/registry.ts';
import { problemOf } from '../wire/failures.ts';
import { payloadConverter } from '../wire/payload-converter.ts';

/** Turns an `ApplicationFailure`, as a step written for Temporal throws, into a `Failure` with the same retry marks. */
export const honouringTemporal =
  (step: StepFunction): StepFunction =>
  async (input, context) => {
    try {
      return await step(input, context);
    } catch (error) {
      if (!(error instanceof ApplicationFailure)) throw error;
      const problem = problemOf(defaultFailureConverter.errorToFailure(error, payloadConverter));
      const isRefusal = problem.retryable === false || problem.benign === true;
      throw new Failure({ ...problem, outcomeUnknown: !isRefusal });
    }
  };
