import { unescape } from 'node:querystring';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { traceHeaders } from '../../tracing.ts';
import { type Authenticator, authenticator } from '../authentication/http.ts';
import { type Authentication, hasScheme } from '../authentication/policy.ts';
import { encodeBody } from './body.ts';
import { encodeForm } from './form.ts';
import { type HeaderMap, toHeaderMap } from './headers.ts';
import { misconfigured } from './input.ts';
import { type Tls, tlsFor } from './transport/tls.ts';

/** A request that is ready to send. */
export interface HttpRequest {
  /** In upper case. */
  method: string;
  url: URL;
  headers: HeaderMap;
  body?: string | Buffer;
  authenticate?: Authenticator;
  tls?: Tls;
  /** Whether it is safe to send twice, where its method and its idempotency key do not tell. */
  repeatable?: boolean;
  onQueued?: ConnectorContext['onQueued'];
}

/** A request as a workflow describes it. */
export interface RequestParts {
  method: string;
  uri: string;
  authentication?: Authentication | null;
  headers?: JsonObject | null;
  query?: JsonObject | null;
  body?: Json;
}

export const mayHaveEffect = ({ method }: HttpRequest): boolean => method !== 'GET' && method !== 'HEAD';

export const isHttp = (url: URL): boolean => url.protocol === 'http:' || url.protocol === 'https:';

/** A URL for messages, without the userinfo and the query, where credentials travel. */
export const showUrl = (url: URL): string => `${url.protocol}//${url.host}${url.pathname}`;

export const showRequest = ({ method, url }: HttpRequest): string => `${method} ${showUrl(url)}`;

export async function buildRequest(parts: RequestParts, step: ConnectorContext): Promise<HttpRequest> {
  const method = parts.method.toUpperCase();
  const url = URL.parse(parts.uri);
  if (!url || !isHttp(url)) throw misconfigured('the endpoint must be an absolute http: or https: URL');
  if (parts.query) url.search = [url.search, encodeForm(parts.query, 'repeat', step)].filter(Boolean).join('&');

  const headers: HeaderMap = {
    accept: 'application/json, */*;q=0.8',
    'user-agent': 'unwind',
    ...traceHeaders(),
    ...toHeaderMap(parts.headers ?? {}),
  };
  const authentication = hasScheme(parts.authentication) ? parts.authentication : userinfoOf(url);
  if (authentication) delete headers.authorization;
  const authenticate = authentication ? authenticator(authentication, step) : undefined;
  const tls = tlsAt(url, parts.authentication);
  // Setting each of these members parses the URL again, so they are set only when needed.
  if (/[@#]/.test(url.href)) url.username = url.password = url.hash = '';
  if (method === 'POST' || method === 'PATCH') headers['idempotency-key'] ??= step.idempotencyKey;

  const { onQueued } = step;
  if (parts.body === undefined || parts.body === null) return { method, url, headers, authenticate, tls, onQueued };
  const { body, contentType } = await encodeBody(parts.body, headers['content-type'] ?? 'application/json', step);
  headers['content-type'] = contentType;
  return { method, url, headers, authenticate, tls, onQueued, body };
}

export function tlsAt(url: URL, authentication: Authentication | null | undefined): Tls | undefined {
  if (!authentication?.tls) return undefined;
  if (url.protocol !== 'https:') throw misconfigured(`the policy has tls, but ${showUrl(url)} does not use TLS`);
  return tlsFor(authentication.tls);
}

export function userinfoOf({ username, password }: URL): Authentication | undefined {
  return username || password ? { basic: { username: unescape(username), password: unescape(password) } } : undefined;
}
