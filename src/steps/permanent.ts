import { Cancelled, Failure, type FailureOptions, toProblem } from '../core/failure.ts';
import { checkShape, type OptionShape } from '../core/option-shape.ts';
import type { ConnectorContext } from './context.ts';
import { httpStatusOf, isLostReply, libraryErrors } from './library-errors.ts';

/** The members of the Failure, which `permanent` may return instead of `true`. */
export type PermanentFailure = Pick<
  FailureOptions,
  'type' | 'status' | 'title' | 'detail' | 'data' | 'newKey' | 'outcomeUnknown'
>;

type PermanentResult = boolean | PermanentFailure | null | undefined;

/** Whether an error is permanent: retrying with the same input would fail again. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as in a promise's `catch`, it may be anything
export type PermanentTest = (error: any) => PermanentResult | Promise<PermanentResult>;

export const PERMANENT = Symbol.for('unwind.permanent-errors');

type StepBody = (input: unknown, step: ConnectorContext) => unknown;

const RESULT_SHAPE = {
  type: true,
  status: true,
  title: true,
  detail: true,
  data: true,
  newKey: [true, false],
  outcomeUnknown: [true, false],
} satisfies Record<keyof PermanentFailure, OptionShape>;

async function classify(isPermanent: PermanentTest, error: unknown): Promise<PermanentResult> {
  try {
    return await isPermanent(error);
  } catch {
    // The test may have read a member, such as `response`, that this error lacks. Then it was written for other errors.
    return false;
  }
}

/** As for any Failure, a status of 408 or 5xx leaves the outcome unknown. So does a lost reply. */
function failureFor(error: unknown, result: NonNullable<PermanentResult>, step: ConnectorContext): Error {
  const given = Object.getPrototypeOf(result) === Object.prototype ? (result as PermanentFailure) : {};
  try {
    checkShape(given, RESULT_SHAPE, 'what `permanent` returns');
  } catch (mistake) {
    return Object.assign(mistake as Error, { cause: error });
  }
  const problem = toProblem(error, libraryErrors(step.mask));
  return new Failure({
    ...problem,
    status: httpStatusOf(error),
    // "Runtime Error" is the title of the type that this replaces.
    ...(given.type !== undefined && { title: undefined }),
    ...(isLostReply(error) && { outcomeUnknown: true }),
    ...given,
    retryable: false,
  });
}

/** Wraps `run` to throw a permanent Failure for each error that the definition's `permanent` accepts. */
export function withPermanentErrors<Run extends StepBody>(run: Run, definition: object | undefined): Run {
  const isPermanent = (definition as { [PERMANENT]?: PermanentTest } | undefined)?.[PERMANENT];
  if (!isPermanent) return run;
  const classifying: StepBody = async (input, step) => {
    try {
      return await run(input, step);
    } catch (error) {
      // An error from an aborted step says nothing about its input, and its request may have arrived.
      if (error instanceof Failure || error instanceof Cancelled || step.signal.aborted) throw error;
      const result = await classify(isPermanent, error);
      throw result ? failureFor(error, result, step) : error;
    }
  };
  return Object.assign(classifying, run);
}
