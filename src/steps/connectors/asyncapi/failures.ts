import { Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import { classifyByDefault } from '../http/statuses.ts';
import type { ChannelRoute } from './route.ts';

/** The server says that it did not act, for a reason that is given as an HTTP status. */
export class BrokerRefusal extends Error {
  constructor(
    readonly status: number,
    reason: unknown,
  ) {
    super(messageOf(reason));
  }
}

/** Messages arrived, but were too large or too many to deliver to the run. */
export class MessagesDropped extends Error {}

export const tooLarge = () => new MessagesDropped(`a message is over the limit of ${PAYLOAD_LIMIT} bytes`);

export const showRoute = ({ url, address }: ChannelRoute): string =>
  `${address || '/'} at ${url.protocol}//${url.host}`;

/** Any error other than a refusal or a drop is treated as a lost connection. */
export function failureOf(error: unknown, route: ChannelRoute, sent: boolean): Failure {
  if (error instanceof Failure) return error;
  const detail = `${showRoute(route)}: ${messageOf(error)}`;
  if (error instanceof MessagesDropped)
    return standardFailure('communication', detail, { status: 413, retryable: false });
  if (!(error instanceof BrokerRefusal)) return standardFailure('communication', detail, { outcomeUnknown: sent });
  const { status } = error;
  return standardFailure('communication', detail, {
    status,
    retryable: classifyByDefault(status) === 'retry',
    outcomeUnknown: false,
  });
}
