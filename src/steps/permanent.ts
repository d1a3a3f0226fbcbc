import { Cancelled, Failure, type FailureOptions, toProblem } from '../core/failure.ts';
import { checkShape, type OptionShape } from '../core/option-shape.ts';
import type { ConnectorContext } from './context.ts';
import { httpStatusOf, isLostReply, libraryErrors } from './library-errors.ts';

/** What `permanent` may say of an error, besides `true`. */
export type PermanentFailure = Pick<
  FailureOptions,
  'type' | 'status' | 'title' | 'detail' | 'data' | 'newKey' | 'outcomeUnknown'
>;

type Answer = boolean | PermanentFailure | null | undefined;

/** Whether the same input will never get past this error. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as in a promise's `catch`, it may be anything
export type PermanentTest = (error: any) => Answer | Promise<Answer>;

export const PERMANENT = Symbol.for('unwind.permanent-errors');

type Step = (input: unknown, step: ConnectorContext) => unknown;

const ANSWER = {
  type: true,
  status: true,
  title: true,
  detail: true,
  data: true,
  newKey: [true, false],
  outcomeUnknown: [true, false],
} satisfies Record<keyof PermanentFailure, OptionShape>;

async function ask(isPermanent: PermanentTest, error: unknown): Promise<Answer> {
  try {
    return await isPermanent(error);
  } catch {
    // It read the `response` of an error that has none, say. That is not the error that it was written for.
    return false;
  }
}

/** As for any Failure, a status of 408 or 5xx leaves the outcome unknown. So does a lost reply, which is no refusal. */
function failureFor(error: unknown, answer: NonNullable<Answer>, step: ConnectorContext): Error {
  const given = Object.getPrototypeOf(answer) === Object.prototype ? (answer as PermanentFailure) : {};
  try {
    checkShape(given, ANSWER, 'what `permanent` returns');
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

/** Has `run` throw a permanent Failure for each error that `definition` calls permanent. */
export function withPermanentErrors<Run extends Step>(run: Run, definition: object | undefined): Run {
  const isPermanent = (definition as { [PERMANENT]?: PermanentTest } | undefined)?.[PERMANENT];
  if (!isPermanent) return run;
  const judged: Step = async (input, step) => {
    try {
      return await run(input, step);
    } catch (error) {
      // What a step throws on being cut off says nothing of its input, and its request may have got through.
      if (error instanceof Failure || error instanceof Cancelled || step.signal.aborted) throw error;
      const answer = await ask(isPermanent, error);
      throw answer ? failureFor(error, answer, step) : error;
    }
  };
  return Object.assign(judged, run);
}
