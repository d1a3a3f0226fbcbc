import { Failure, type FailureOptions, toProblem } from '../../../core/failure.ts';
import type { StepRequest } from '../../../core/host.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { mayFailWithEffect, type StepPolicy } from '../../../core/policy.ts';
import {
  cancellation,
  type Problem,
  shortType,
  standardName,
  standardProblem,
  standardType,
} from '../../../core/problem.ts';
import { CALLS_WITH_STATUSES } from '../../../dsl/compile/built-in-calls.ts';
import { taskName } from '../../../hosts/run-view.ts';
import { LOSSES } from '../../../hosts/shared/attempt-entries.ts';
import { classifyByDefault } from '../../../steps/connectors/http/statuses.ts';
import { at } from '../../lint/file/tree.ts';
import type { Outline } from '../read/outline.ts';
import type { Subject } from '../read/subject.ts';
import { type Option, turnName } from './choices.ts';
import type { Fault } from './facts.ts';

export const REFUSAL: Problem = { type: 'Refused', status: 422, retryable: false };
const UNREACHABLE = standardProblem('communication', 'the service cannot be reached');
const LOST: Fault = { kind: 'lost', reaches: true, error: standardProblem('communication', 'the connection was lost') };
export const CRASH: Fault = { kind: 'crash', reaches: true, error: LOSSES.processDied.error };
const STOPS: Fault = { kind: 'stops', error: cancellation('the attempt was told to stop') };
export const SILENT: Fault = {
  kind: 'silent',
  reaches: true,
  lasts: 'long',
  error: standardProblem('timeout', 'no reply'),
};
/** A transactional step that times out has no effect. */
const ROLLED_BACK: Fault = { ...SILENT, reaches: false };

/** The step hears nothing, and gives up when its signal is aborted. */
export const getsNoReply = ({ kind }: Fault): boolean => kind === 'silent' || kind === 'delayed';
export const timesOut = (fault: Fault): boolean =>
  getsNoReply(fault) || fault.kind === 'late' || fault.kind === 'hangs';

const speaksHttp = ({ step }: StepRequest) => CALLS_WITH_STATUSES.includes(step);

export const retriesWithoutLimit = ({ retry, totalTimeout }: StepPolicy): boolean =>
  !!retry && [retry.retries, retry.within, totalTimeout].every((limit) => limit === undefined);

/** Undefined where the call takes the status for a success. */
function httpError({ settings }: StepRequest, { status = 422, title, detail }: FailureOptions): Problem | undefined {
  const given = ['ok', 'retry', 'permanent'].find((name) =>
    (at(settings, 'statuses', name) as number[])?.includes(status),
  );
  const verdict = given ?? classifyByDefault(status);
  if (verdict === 'ok') return undefined;
  const type = standardType('communication');
  return toProblem(
    new Failure({ type, status, title, detail, data: { body: {}, headers: {} }, retryable: verdict === 'retry' }),
  );
}

/** A 500, unless the call is written to take that for a success or a refusal. */
export function serverError(request: StepRequest): Problem | undefined {
  const error = speaksHttp(request) ? httpError(request, { status: 500 }) : { type: 'ServerError', status: 500 };
  return error?.retryable === false ? undefined : error;
}

/** An error that this step could give and that the filter would match. */
function errorFor(request: StepRequest, filter: FailureOptions): Problem | undefined {
  const { type, status = 422, title, detail } = filter;
  const name = type === undefined ? undefined : (standardName(type) ?? type);
  // Timeouts have a fault of their own, and the other two types would be taken for the workflow's own mistakes.
  if (['timeout', 'expression', 'validation'].includes(name ?? '')) return undefined;
  if ([type, filter.status, title, detail].every((part) => part === undefined)) return undefined;
  if (speaksHttp(request))
    return (name ?? 'communication') === 'communication' ? httpError(request, filter) : undefined;
  const retryable = classifyByDefault(status) === 'retry';
  return toProblem(new Failure({ type: type ?? REFUSAL.type, status, title, detail, retryable }));
}

function namedFaults({ catalogue, options }: Subject, outline: Outline, request: StepRequest): Fault[] {
  const declared = catalogue.find('failures', options.failures, request);
  if (declared)
    return declared.map((failure) => {
      const error = toProblem(new Failure(failure));
      return { kind: 'fails', error, lasts: error.retryable === false ? 'always' : 'long', isDeclared: true };
    });
  const errors = outline.errorsAround(request.task).flatMap((filter) => errorFor(request, filter) ?? []);
  // Nothing says that an error which was only guessed at is permanent, so the fault is made to end.
  return [...new Map(errors.map((error) => [stringifyJson(error), error])).values()].map((error) => ({
    kind: 'fails',
    error,
    lasts: 'long',
  }));
}

export const optionFor = (request: StepRequest, fault: Fault): Option<Fault> => ({
  name: turnName(
    fault.kind,
    [taskName(request.task), ...(fault.kind === 'fails' ? [shortType(fault.error.type), fault.error.status] : [])].join(
      '=',
    ),
  ),
  cost: fault === STOPS ? 'order' : 'fault',
  value: fault,
});

function listFaults(subject: Subject, outline: Outline, request: StepRequest, policy: StepPolicy): Option<Fault>[] {
  const retriesForEver = retriesWithoutLimit(policy);
  const refusal = speaksHttp(request) ? (httpError(request, {}) ?? httpError(request, { status: 400 })) : REFUSAL;
  const faults: Fault[] = [
    ...(refusal
      ? [{ kind: 'refused', error: refusal, lasts: refusal.retryable === false ? 'always' : 'long' } as const]
      : []),
    ...namedFaults(subject, outline, request),
    { kind: 'down', error: UNREACHABLE, lasts: 'long' },
    ...(mayFailWithEffect(policy) ? [LOST] : []),
    ...(retriesForEver ? [] : [policy.transactional ? ROLLED_BACK : SILENT]),
    ...(mayFailWithEffect(policy) ? [CRASH] : []),
  ];
  // A step that is retried without limit outlasts an outage, so one failed attempt stands for any number.
  const passes = (fault: Fault) => retriesForEver && fault.error.retryable !== false;
  return faults.map((fault) => optionFor(request, passes(fault) ? { ...fault, lasts: undefined } : fault));
}

const listed = new WeakMap<Outline, Map<string, Option<Fault>[]>>();

/** What can happen to an attempt besides success. The list is cached across schedules. */
export function faultsOf(
  subject: Subject,
  outline: Outline,
  request: StepRequest,
  policy: StepPolicy,
): Option<Fault>[] {
  const known = listed.get(outline) ?? listed.set(outline, new Map()).get(outline)!;
  const statuses = request.settings ? stringifyJson(request.settings.statuses) : '';
  const key = `${request.task} ${retriesWithoutLimit(policy)} ${policy.readOnly} ${policy.transactional} ${statuses}`;
  return known.get(key) ?? known.set(key, listFaults(subject, outline, request, policy)).get(key)!;
}

/** An attempt that times out usually gives up. It may instead reply just afterwards, or never end and be abandoned. */
export const endsOfTimeout = (request: StepRequest): Option<Fault>[] =>
  (['late', 'hangs'] as const).map((kind) => optionFor(request, { ...SILENT, kind, followedBy: SILENT }));

/** An attempt that is told to stop may succeed anyway, stop in time, or leave its outcome unknown. */
export const faultsOnceStopped = (request: StepRequest, policy: StepPolicy): Option<Fault>[] =>
  (mayFailWithEffect(policy) ? [STOPS, LOST] : [STOPS]).map((fault) => optionFor(request, fault));
