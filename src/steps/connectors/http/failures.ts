import { Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import { type HttpRequest, showRequest } from './request.ts';

/** OpenSSL's message has a thread's address and a source file around the few words that matter. */
const plainly = (message: string) =>
  message.replace(/\w+:error:\w+:SSL routines:\w*:([^:]+):[^]*/, (_, reason: string) =>
    reason.includes(' alert ') ? `the server refused the TLS connection (${reason})` : `TLS: ${reason}`,
  );

export function networkFailure(request: HttpRequest, error: unknown, outcomeUnknown: boolean): Failure {
  const detail = `${showRequest(request)} failed: ${plainly(messageOf(error))}`;
  return standardFailure('communication', detail, { outcomeUnknown });
}

/** The signal's reason says why the attempt ended, and the caller says whether the outcome is unknown. */
export function stoppedFailure(what: string, reason: unknown, outcomeUnknown: boolean): Failure {
  if (reason instanceof Failure) return new Failure({ ...reason.toJSON(), outcomeUnknown });
  return standardFailure('communication', `${what} was stopped: ${messageOf(reason)}`, { outcomeUnknown });
}

export function abortFailure(request: HttpRequest, reason: unknown, outcomeUnknown: boolean): Failure {
  return stoppedFailure(showRequest(request), reason, outcomeUnknown);
}

export function unusableBodyFailure(request: HttpRequest, error: unknown, outcomeUnknown: boolean): Failure {
  const detail = `the response to ${showRequest(request)} cannot be used: ${messageOf(error)}`;
  return standardFailure('communication', detail, { title: 'Unusable Response', retryable: false, outcomeUnknown });
}

export function redirectFailure(request: HttpRequest, status: number, how: string, outcomeUnknown: boolean): Failure {
  const detail = `${showRequest(request)} was redirected ${how}`;
  return standardFailure('communication', detail, { status, title: 'Bad Redirect', retryable: false, outcomeUnknown });
}
