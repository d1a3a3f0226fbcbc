import { type Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import { withoutCredentials } from '../http/headers.ts';
import { parseRetryAfter } from '../http/retry-after.ts';
import type { Classifier } from '../http/statuses.ts';
import type { StatusName, GrpcResult } from './invoke.ts';

/** As google.rpc.Code maps them, so that filters and `statuses` work as they do for HTTP. */
const HTTP_STATUSES: Partial<Record<StatusName, number>> = {
  CANCELLED: 499,
  INVALID_ARGUMENT: 400,
  DEADLINE_EXCEEDED: 504,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 409,
  PERMISSION_DENIED: 403,
  RESOURCE_EXHAUSTED: 429,
  FAILED_PRECONDITION: 400,
  ABORTED: 409,
  OUT_OF_RANGE: 400,
  UNIMPLEMENTED: 501,
  UNAVAILABLE: 503,
  UNAUTHENTICATED: 401,
};

/** Where a code says more than its HTTP status does. */
const VERDICTS: Partial<Record<StatusName, 'retry' | 'permanent'>> = {
  CANCELLED: 'retry',
  ABORTED: 'retry',
  UNIMPLEMENTED: 'permanent',
  DATA_LOSS: 'permanent',
};

/**
 * Errors that have a refusal's code but may follow the handler's work: a response over the server's own limit, and
 * grpc-js's messages for two kinds of stream reset.
 */
const AFTER_THE_HANDLER =
  /\bsen[dt] message larger than max|^Bandwidth exhausted or memory|^Protocol not secure enough/i;

export const isUnauthenticated = ({ code, messages }: GrpcResult): boolean =>
  code === 'UNAUTHENTICATED' && messages.length === 0;

export const unusableResponse = (path: string, reason: unknown): Failure =>
  standardFailure('communication', `the response to ${path} cannot be used: ${messageOf(reason)}`, {
    title: 'Unusable Response',
    retryable: false,
    outcomeUnknown: true,
  });

export function failureOf(path: string, outcome: GrpcResult, classify: Classifier): Failure | undefined {
  const { code, details, messages, connected } = outcome;
  if (code === 'OK') return undefined;
  const status = HTTP_STATUSES[code] ?? 500;
  // The task's `statuses` applies only to a server's responses, not to a failure to connect.
  const verdict = connected ? classify(status, VERDICTS[code]) : 'retry';
  if (verdict === 'ok') return undefined;
  const entries = Object.entries(outcome.metadata.getMap());
  const metadata = Object.fromEntries(
    entries.map(([key, value]) => [key, typeof value === 'string' ? value : value.toString('base64')]),
  );
  const isRefusal =
    (status < 499 || code === 'UNIMPLEMENTED') && messages.length === 0 && !AFTER_THE_HANDLER.test(details);
  return standardFailure('communication', details || `${path} was answered ${code}`, {
    status,
    title: code,
    retryable: verdict === 'retry',
    retryAfter: parseRetryAfter({ 'retry-after': String(Number(metadata['grpc-retry-pushback-ms']) / 1000) }),
    outcomeUnknown: connected && !isRefusal,
    data: { code, metadata: withoutCredentials(metadata) },
  });
}
