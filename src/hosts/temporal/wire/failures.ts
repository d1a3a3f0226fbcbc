import { ApplicationFailure, optionalTsToMs, type ProtoFailure } from '@temporalio/common';
import { toMilliseconds } from '../../../core/duration.ts';
import { isObject, type Json } from '../../../core/json.ts';
import { cancellation, defaultStatus, type Problem, standardProblem, standardType } from '../../../core/problem.ts';
import { recordable } from '../../../core/recordable.ts';
import { valueOf, valuesOf } from './payloads.ts';
import { ours, type Ours } from './protocol.ts';

/** Of Temporal's `ApplicationErrorCategory`. */
const BENIGN = 1;

/** The type of the failure with which a worker has a workflow task done again. sandbox/lost-task.ts says why. */
export const TASK_LOST = 'unwind.task-lost';

export interface FailureMarks {
  /** Overrides the problem's `retryable`. */
  nonRetryable?: boolean;
  nextRetryDelay?: number;
  /** Becomes the second of the failure's details. */
  more?: object;
  stack?: string;
}

/**
 * Any Temporal client can read the type, the retry flags and the causes. The first detail has the rest of each problem.
 */
export function toFailure({ cause, ...own }: Problem, marks: FailureMarks = {}): ApplicationFailure {
  const { type, detail, title, retryable, retryAfter, benign } = own;
  const { nonRetryable = retryable === false, more, stack = '' } = marks;
  const delay = marks.nextRetryDelay ?? (retryAfter === undefined ? undefined : toMilliseconds(retryAfter));
  const failure = ApplicationFailure.create({
    type,
    message: detail ?? title ?? type,
    nonRetryable,
    // To the server, 0 means no more retries.
    nextRetryDelay: delay === undefined ? undefined : Math.max(1, delay),
    category: benign ? 'BENIGN' : undefined,
    cause: cause && toFailure(cause),
    details: more ? [own, more] : [own],
  });
  return Object.assign(failure, { stack });
}

export function textOf(failure: ProtoFailure): { message?: string; stack?: string } {
  const { encodedAttributes, message, stackTrace } = failure;
  const moved = valueOf<{ message?: string; stack_trace?: string }>(encodedAttributes);
  const text = encodedAttributes ? (moved ?? {}) : { message, stack_trace: stackTrace };
  return { message: text.message || undefined, stack: text.stack_trace || undefined };
}

/** Unwraps the failures that only say which activity or child failed. */
export function withoutFrame(failure: ProtoFailure): ProtoFailure {
  const isFrame = failure.activityFailureInfo ?? failure.childWorkflowExecutionFailureInfo;
  return isFrame && failure.cause ? withoutFrame(failure.cause) : failure;
}

/** What `toFailure` was given as `more`. */
export function moreOf<More>({ applicationFailureInfo, canceledFailureInfo }: ProtoFailure): Ours<More> | undefined {
  return ours(valuesOf((applicationFailureInfo ?? canceledFailureInfo)?.details)[1]);
}

export const terminated = (detail: string): Problem => ({
  type: 'urn:unwind:error:terminated',
  status: 500,
  title: 'Terminated',
  detail: `${detail}, so nothing was undone`,
});

function ownProblemOf(failure: ProtoFailure): Problem {
  const { message: detail } = textOf(failure);
  const { applicationFailureInfo: info } = failure;
  if (failure.timeoutFailureInfo) return standardProblem('timeout', detail ?? 'timed out');
  if (failure.canceledFailureInfo) return cancellation(detail ?? 'cancelled');
  if (failure.terminatedFailureInfo) return terminated('the workflow was terminated');
  if (!info) return standardProblem('runtime', detail ?? 'an error with no message');

  const details = valuesOf(info.details) as Json[];
  const [first] = details;
  if (isObject(first) && first.type === info.type && typeof first.status === 'number') return first as Problem;
  const type = info.type || standardType('runtime');
  const delay = optionalTsToMs(info.nextRetryDelay);
  return {
    type,
    status: defaultStatus(type),
    detail,
    retryable: info.nonRetryable ? false : undefined,
    retryAfter: delay ? `${delay}ms` : undefined,
    benign: Number(info.category) === BENIGN || undefined,
    data: details.length > 1 ? details : first,
  };
}

function chainOf(failure: ProtoFailure): Problem {
  const { cause } = withoutFrame(failure);
  return { ...ownProblemOf(withoutFrame(failure)), cause: cause ? chainOf(cause) : undefined };
}

/** Reads a failure from Unwind or from any other worker. Its payloads must have been decoded. */
export const problemOf = (failure: ProtoFailure): Problem =>
  recordable(moreOf<{ whole?: Problem }>(withoutFrame(failure))?.whole ?? chainOf(failure));
