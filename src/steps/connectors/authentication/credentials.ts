import type { ConnectorContext } from '../../context.ts';
import { misconfigured } from '../http/input.ts';
import type { Authentication, Login } from './policy.ts';
import { withToken } from './tokens.ts';

/** The login or token that an authentication policy yields, for protocols with no challenge. */
export type Credentials = { login: Login; token?: undefined } | { token: string; login?: undefined };

/**
 * Calls `use` with a policy's credentials. If `isRefused` says that a cached token was rejected, retries once with a
 * new token.
 */
export async function withCredentials<Result>(
  authentication: Authentication | null | undefined,
  step: ConnectorContext,
  use: (credentials?: Credentials) => Promise<Result>,
  isRefused: (outcome: { result?: Result; error?: unknown }) => boolean,
): Promise<Result> {
  const { basic, bearer, digest, oauth2, oidc, tls } = authentication ?? {};
  if (digest) throw misconfigured('digest authentication is only for calls over HTTP');
  const policy = oauth2 ?? oidc;
  if (policy) return withToken({ ...policy, tls }, step, (token) => use({ token }), isRefused);
  return use(basic ? { login: basic } : bearer);
}

/** The value of an Authorization header. */
export function authorization({ login, token }: Credentials, step: ConnectorContext): string {
  if (!login) return `Bearer ${token}`;
  if (login.username.includes(':')) throw misconfigured('the username of basic authentication cannot contain a colon');
  const credential = Buffer.from(`${login.username}:${login.password}`).toString('base64');
  step.concealIfSecret(credential, login.password);
  // Some providers take their API key as the username.
  step.concealIfSecret(credential, login.username);
  return `Basic ${credential}`;
}
