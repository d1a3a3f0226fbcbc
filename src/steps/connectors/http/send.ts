import type { Readable } from 'node:stream';
import { Failure } from '../../../core/failure.ts';
import { UnusableBody } from './codings.ts';
import { exchange } from './exchange.ts';
import { abortFailure, networkFailure, redirectFailure, unusableBodyFailure } from './failures.ts';
import { withGrace } from '../shared/stopping.ts';
import type { HeaderMap } from './headers.ts';
import { isRedirect, MOST_REDIRECTS, redirected } from './redirect.ts';
import { type HttpRequest, mayHaveEffect } from './request.ts';
import { statusFailure } from './status-failure.ts';
import { adviceIn, type Classifier, isRefusal } from './statuses.ts';
import type { ReadOptions, RawResponse } from './transport/connection.ts';

export interface HttpSendOptions extends ReadOptions {
  redirect: boolean;
  classify: Classifier;
  mask: (text: string) => string;
  /** Called when a server may have the request. */
  onSent?: () => void;
}

export interface HttpResponse {
  /** Where the response came from, after redirects. */
  url: URL;
  status: number;
  headers: HeaderMap;
  body: Buffer;
  stream?: Readable;
}

/** Returns a response whose status counts as a success, or throws a Failure that says if the outcome is unknown. */
export function send(first: HttpRequest, options: HttpSendOptions): Promise<HttpResponse> {
  const { redirect, classify, bodyLimit, mask, keepsEvents } = options;
  // Whether any request so far, of the first and its redirects, may have been acted on.
  let mayHaveActed = false;
  let wasResent = false;

  function interrupted(request: HttpRequest, error: unknown, signal: AbortSignal) {
    if (signal.aborted) return abortFailure(request, signal.reason, mayHaveActed);
    if (error instanceof Failure) return new Failure({ ...error.toJSON(), outcomeUnknown: mayHaveActed });
    if (error instanceof UnusableBody) return unusableBodyFailure(request, error, mayHaveActed);
    return networkFailure(request, error, mayHaveActed);
  }

  async function ask(request: HttpRequest, signal: AbortSignal): Promise<RawResponse> {
    // A step that was told to stop waits for an effect that is under way, but does not start one.
    if (options.signal.aborted && mayHaveEffect(request))
      throw abortFailure(request, options.signal.reason, mayHaveActed);
    const before = mayHaveActed;
    const onCopies = (copies: number) => {
      mayHaveActed = before || (copies > 0 && mayHaveEffect(request));
      wasResent ||= copies > 1 && mayHaveEffect(request);
      options.onSent?.();
    };
    // An attempt that yields its place while queued is restarted, which is safe only before it has had an effect.
    const onQueued = () => (mayHaveActed ? undefined : first.onQueued?.());
    const reply = await exchange(request, { signal, bodyLimit, keepsEvents, onCopies, onQueued }).catch(
      (error: unknown) => {
        throw interrupted(request, error, signal);
      },
    );
    // If the request was resent, the first copy may have been acted on even though the second was refused.
    if (isRefusal(reply.status)) mayHaveActed = before || wasResent;
    return reply;
  }

  async function askWithCredentials(request: HttpRequest, signal: AbortSignal): Promise<RawResponse> {
    if (!request.authenticate) return ask(request, signal);
    return request
      .authenticate(request, (authorized) => ask(authorized, signal))
      .catch((error: unknown) => {
        // Failing to get a token does not change whether an earlier request, before a redirect, was acted on.
        throw error instanceof Failure ? new Failure({ ...error.toJSON(), outcomeUnknown: mayHaveActed }) : error;
      });
  }

  async function follow(request: HttpRequest, redirects: number, signal: AbortSignal): Promise<HttpResponse> {
    const reply = await askWithCredentials(request, signal);
    const { status, headers, body } = reply;
    if (redirect && isRedirect(reply)) {
      if (redirects === MOST_REDIRECTS)
        throw redirectFailure(first, status, `more than ${MOST_REDIRECTS} times`, mayHaveActed);
      const next = redirected(request, reply);
      if (!next) throw redirectFailure(request, status, 'to a URL that is invalid or less secure', mayHaveActed);
      return follow(next, redirects + 1, signal);
    }
    const verdict = classify(status, adviceIn(status, headers, wasResent));
    if (verdict !== 'ok')
      throw statusFailure(request, reply, { retryable: verdict === 'retry', outcomeUnknown: mayHaveActed }, mask);
    if (!Buffer.isBuffer(body)) throw interrupted(request, body, signal);
    return { url: request.url, status, headers, body, stream: reply.stream };
  }

  return withGrace(
    options.signal,
    () => mayHaveActed,
    (signal) => follow(first, 0, signal),
  );
}
