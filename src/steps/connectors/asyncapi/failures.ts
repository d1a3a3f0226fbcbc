import { Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import { classifyByDefault } from '../http/statuses.ts';
import type { Route } from './route.ts';

/** The server says that it did not act, for a reason that is given as an HTTP status. */
export class Refused extends Error {
  constructor(
    readonly status: number,
    reason: unknown,
  ) {
    super(messageOf(reason));
  }
}

/** Messages came that cannot be given to the run. */
export class Dropped extends Error {}

export const tooLarge = () => new Dropped(`a message is over the limit of ${PAYLOAD_LIMIT} bytes`);

export const showRoute = ({ url, address }: Route): string => `${address || '/'} at ${url.protocol}//${url.host}`;

/** Anything but a refusal is taken for a lost connection. */
export function failureOf(error: unknown, route: Route, sent: boolean): Failure {
  if (error instanceof Failure) return error;
  const detail = `${showRoute(route)}: ${messageOf(error)}`;
  if (error instanceof Dropped) return standardFailure('communication', detail, { status: 413, retryable: false });
  if (!(error instanceof Refused)) return standardFailure('communication', detail, { outcomeUnknown: sent });
  const { status } = error;
  return standardFailure('communication', detail, {
    status,
    retryable: classifyByDefault(status) === 'retry',
    outcomeUnknown: false,
  });
}
