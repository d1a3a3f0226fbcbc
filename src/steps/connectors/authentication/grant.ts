import { genericGrantRequest } from 'openid-client';
import { lackingForToken } from '../../../core/calls.ts';
import { Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import type { ConnectorContext } from '../../context.ts';
import { misconfigured } from '../http/input.ts';
import { showUrl } from '../http/request.ts';
import { connectTo } from './authority.ts';
import type { TokenPolicy } from './policy.ts';

export interface AccessToken {
  access: string;
  refresh?: string;
  renewAt: number;
}

/** A token's lifetime in seconds, when the response has no `expires_in`. */
const ASSUMED_LIFE = 300;
/** A token is renewed in the last tenth of its life, but no more than this many seconds early. */
const LONGEST_MARGIN = 30;

function parametersOf(policy: TokenPolicy): URLSearchParams {
  const { grant, username, password, subject, actor, scopes, audiences } = policy;
  const given = {
    client_credentials: {},
    password: { username, password },
    authorization_code: { code: subject?.token, redirect_uri: policy.redirectUri, code_verifier: policy.codeVerifier },
    refresh_token: { refresh_token: subject?.token },
    'urn:ietf:params:oauth:grant-type:token-exchange': {
      subject_token: subject?.token,
      subject_token_type: subject?.type,
      actor_token: actor?.token,
      actor_token_type: actor?.type,
    },
  }[grant];
  const pairs = Object.entries({ ...given, scope: scopes.join(' ') || undefined });
  return new URLSearchParams([
    ...pairs.filter((pair): pair is [string, string] => pair[1] !== undefined),
    ...audiences.map((audience): [string, string] => ['audience', audience]),
  ]);
}

/** The `iss` claim of a JWT. The signature is not checked, since the token came directly from the authority. */
function issuerOf(token: string): string | undefined {
  try {
    return (JSON.parse(Buffer.from(token.split('.')[1]!, 'base64url').toString()) as { iss?: string }).iss;
  } catch {
    return undefined;
  }
}

/** openid-client wraps the Failure that our fetch function throws. This finds the Failure again. */
const failureIn = (error: unknown) => [error, (error as Error).cause].find((link) => link instanceof Failure);

async function request(
  policy: TokenPolicy,
  stale: AccessToken | undefined,
  step: ConnectorContext,
): Promise<AccessToken> {
  const authority = await connectTo(policy, step);

  async function ask(grant: string, parameters: URLSearchParams): Promise<AccessToken> {
    const askedAt = Date.now();
    const granted = await genericGrantRequest(authority, grant, parameters);
    const { access_token: access, expires_in: life = ASSUMED_LIFE } = granted;
    const issuer = issuerOf(access) ?? authority.serverMetadata().issuer;
    if (policy.issuers.length > 0 && !policy.issuers.includes(issuer))
      throw new Error(`its issuer, ${issuer}, is not one of \`issuers\``);
    const refresh = granted.refresh_token ?? parameters.get('refresh_token') ?? undefined;
    return { access, refresh, renewAt: askedAt + 1000 * (life - Math.min(life / 10, LONGEST_MARGIN)) };
  }

  const fromTheStart = () => ask(policy.grant, parametersOf(policy));
  if (stale?.refresh === undefined) return fromTheStart();
  step.conceal(stale.refresh);
  return ask('refresh_token', new URLSearchParams({ refresh_token: stale.refresh })).catch((error: unknown) => {
    // An authority may revoke every token from an authorization code or a refresh token that is presented twice.
    const isSpent = policy.grant === 'authorization_code' || policy.grant === 'refresh_token';
    if (isSpent || failureIn(error)?.retryable !== false) throw error;
    return fromTheStart();
  });
}

/** Requests a token, with the stale token's refresh token if it has one, or else with the policy's grant. */
export async function obtainToken(
  policy: TokenPolicy,
  stale: AccessToken | undefined,
  step: ConnectorContext,
): Promise<AccessToken> {
  const lacking = lackingForToken(policy);
  if (lacking) throw misconfigured(`authentication: ${lacking}`);
  try {
    return await request(policy, stale, step);
  } catch (error) {
    const cause = failureIn(error);
    const reason = cause?.detail ?? messageOf((error as Error).cause instanceof Error ? (error as Error).cause : error);
    const detail = `no token from ${showUrl(new URL(policy.authority))}: ${reason}`;
    const retryable = cause !== undefined && cause.retryable !== false;
    // The authority's HTTP status goes only in the cause, or a `catch` would mistake it for the service's status.
    const more = { retryable, retryAfter: cause?.retryAfter, cause, outcomeUnknown: false };
    throw standardFailure(retryable ? 'communication' : 'authentication', detail, more);
  }
}
