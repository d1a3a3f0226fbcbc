import { keepHeaders } from './headers.ts';
import { type HttpRequest, isHttp } from './request.ts';
import type { RawResponse } from './transport/connection.ts';

export const MOST_REDIRECTS = 10;

/** Any header that a workflow sets may hold a secret, so only these are sent on to another origin. */
const PUBLIC_HEADERS = new Set(['accept', 'accept-language', 'content-type', 'idempotency-key', 'user-agent']);

export const isRedirect = ({ status, headers }: RawResponse): boolean =>
  [301, 302, 303, 307, 308].includes(status) && headers.location !== undefined;

/** The request that follows a redirect, or undefined if the target is invalid or less secure. */
export function redirected(
  request: HttpRequest,
  { status, headers: { location = '' } }: RawResponse,
): HttpRequest | undefined {
  const url = URL.parse(location, request.url.href);
  if (!url || !isHttp(url) || (request.url.protocol === 'https:' && url.protocol === 'http:')) return undefined;
  url.username = url.password = url.hash = '';
  const sameOrigin = url.origin === request.url.origin;
  const headers = keepHeaders(request.headers, (name) => sameOrigin || PUBLIC_HEADERS.has(name));
  const { authenticate, tls } = sameOrigin ? request : ({} as Partial<HttpRequest>);
  const credentials = { authenticate, tls };

  // Browsers turn a POST into a GET after a 301 too, which would report success for a payment that was never made.
  const fetchesResult = (status === 303 && request.method !== 'HEAD') || (status === 302 && request.method === 'POST');
  if (!fetchesResult) return { ...request, url, headers, ...credentials };
  const describesPost = (name: string) => name.startsWith('content-') || name === 'idempotency-key';
  return { method: 'GET', url, ...credentials, headers: keepHeaders(headers, (name) => !describesPost(name)) };
}
