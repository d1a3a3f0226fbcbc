// What the compiler and the connectors both know about the built-in calls.

export const SCHEMES = ['basic', 'bearer', 'digest', 'oauth2', 'oidc'] as const;

export const TOKEN_EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
export const GRANTS = [
  'client_credentials',
  'password',
  'authorization_code',
  'refresh_token',
  TOKEN_EXCHANGE,
] as const;

export const CLIENT_METHODS = [
  'client_secret_basic',
  'client_secret_post',
  'client_secret_jwt',
  'private_key_jwt',
  'none',
] as const;

export const TOKEN_ENCODINGS = ['application/x-www-form-urlencoded', 'application/json'] as const;

interface TokenSettings {
  grant: string;
  client?: { id?: unknown; secret?: unknown; assertion?: unknown; authentication?: string };
  username?: unknown;
  password?: unknown;
  subject?: unknown;
}

/** What an OAuth 2 policy lacks, although it fits the standard's schema. */
export function lackingForToken({
  grant,
  client = {},
  username,
  password,
  subject,
}: TokenSettings): string | undefined {
  const { authentication: method = 'client_secret_post' } = client;
  if (method !== 'none' && client.id === undefined) return `${method} needs client.id`;
  if (method === 'private_key_jwt' && client.assertion === undefined) return `${method} needs client.assertion`;
  if (method === 'client_secret_basic' && client.secret === undefined) return `${method} needs client.secret`;
  if (method === 'client_secret_jwt' && (client.secret ?? client.assertion) === undefined)
    return `${method} needs client.secret or client.assertion`;
  if (grant === 'client_credentials') return undefined;
  if (grant !== 'password') return subject === undefined ? `the grant ${grant} needs subject.token` : undefined;
  return username === undefined || password === undefined
    ? 'the grant password needs username and password'
    : undefined;
}
