import { unescape } from 'node:querystring';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { traceHeaders } from '../../tracing.ts';
import { type Authenticator, authenticator } from '../authentication/http.ts';
import type { Authentication } from '../authentication/policy.ts';
import { encodeBody } from './body.ts';
import { encodeForm } from './form.ts';
import { type HeaderMap, toHeaderMap } from './headers.ts';
import { misconfigured } from './input.ts';

/** A request that is ready to send. */
export interface HttpRequest {
  /** In upper case. */
  method: string;
  url: URL;
  headers: HeaderMap;
  body?: string;
  authenticate?: Authenticator;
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

const DEFAULT_HEADERS = { accept: 'application/json, */*;q=0.8', 'user-agent': 'unwind' };

export const mayHaveEffect = ({ method }: HttpRequest): boolean => method !== 'GET' && method !== 'HEAD';

export const isHttp = (url: URL): boolean => url.protocol === 'http:' || url.protocol === 'https:';

/** A URL for messages, without the userinfo and the query, where credentials travel. */
export const showUrl = (url: URL): string => `${url.protocol}//${url.host}${url.pathname}`;

export const showRequest = ({ method, url }: HttpRequest): string => `${method} ${showUrl(url)}`;

export function buildRequest(parts: RequestParts, step: ConnectorContext): HttpRequest {
  const method = parts.method.toUpperCase();
  const url = URL.parse(parts.uri);
  if (!url || !isHttp(url)) throw misconfigured('the endpoint must be an absolute http: or https: URL');
  url.search = [url.search, encodeForm(parts.query ?? {}, 'repeat', step)].filter(Boolean).join('&');

  const headers: HeaderMap = { ...DEFAULT_HEADERS, ...traceHeaders(), ...toHeaderMap(parts.headers ?? {}) };
  const authentication = parts.authentication ?? userinfoOf(url);
  if (authentication) delete headers.authorization;
  const authenticate = authentication && authenticator(authentication, step);
  url.username = url.password = url.hash = '';
  if (method === 'POST' || method === 'PATCH') headers['idempotency-key'] ??= step.idempotencyKey;

  if (parts.body === undefined || parts.body === null) return { method, url, headers, authenticate };
  headers['content-type'] ??= 'application/json';
  return { method, url, headers, authenticate, body: encodeBody(parts.body, headers['content-type'], step) };
}

export function userinfoOf({ username, password }: URL): Authentication | undefined {
  return username || password ? { basic: { username: unescape(username), password: unescape(password) } } : undefined;
}
