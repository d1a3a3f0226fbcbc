import type { ConnectorContext } from '../../context.ts';
import { type HeaderMap, toHeaderMap } from '../http/headers.ts';
import type { HttpRequest } from '../http/request.ts';
import { authorization, withCredentials } from './credentials.ts';
import { answerDigest } from './digest.ts';
import type { Authentication } from './policy.ts';

/** Makes a request through `ask`, with credentials. It may ask again, but only after a 401. */
export type Authenticator = <Reply extends { status: number; headers: HeaderMap }>(
  request: HttpRequest,
  ask: (request: HttpRequest) => Promise<Reply>,
) => Promise<Reply>;

const authorized = (request: HttpRequest, value: string): HttpRequest => ({
  ...request,
  headers: { ...request.headers, ...toHeaderMap({ authorization: value }) },
});

export function authenticator(authentication: Authentication, step: ConnectorContext): Authenticator {
  const { digest } = authentication;
  if (!digest)
    return (request, ask) =>
      withCredentials(
        authentication,
        step,
        (credentials) => ask(authorized(request, authorization(credentials!, step))),
        ({ result }) => result?.status === 401,
      );

  return async (request, ask) => {
    let reply = await ask(request);
    // A second challenge is answered too, in case the first nonce expired in transit.
    for (let answered = 0; reply.status === 401 && answered < 2; answered++) {
      const answer = answerDigest(reply.headers['www-authenticate'] ?? '', request, digest);
      if (!answer || (answered > 0 && !answer.isStale)) break;
      step.conceal(answer.response);
      reply = await ask(authorized(request, answer.header));
    }
    return reply;
  };
}
