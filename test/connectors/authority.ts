import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider, { errors } from 'oidc-provider';

export const EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
export const SECRET = 'a secret: with signs & thirty-two characters';
export const REDIRECT = 'https://shop.example/back';
const METHODS = ['client_secret_post', 'client_secret_basic', 'client_secret_jwt', 'private_key_jwt', 'none'];

/** An OpenID provider on loopback, with one client for each way to authenticate, named after it. */
export async function startAuthority() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const provider = new Provider(url, {
    clients: METHODS.map((method) => ({
      client_id: method,
      token_endpoint_auth_method: method,
      ...(method.startsWith('client') && { client_secret: SECRET }),
      ...(method === 'private_key_jwt' && { jwks: { keys: [publicKey.export({ format: 'jwk' })] } }),
      grant_types: ['client_credentials', 'authorization_code', 'refresh_token', 'password', EXCHANGE],
      redirect_uris: [REDIRECT],
    })),
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
    routes: { token: '/oauth2/token' },
    scopes: ['openid', 'offline_access', 'read', 'write'],
    ttl: { ClientCredentials: 600, AccessToken: 600, RefreshToken: 86_400, IdToken: 600, Grant: 86_400 },
    rotateRefreshToken: true,
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    clientBasedCORS: () => false,
  });

  async function issue(Kind, accountId, more = {}, clientId = 'client_secret_post') {
    const scope = 'openid offline_access';
    const grant = new provider.Grant({ accountId, clientId });
    grant.addOIDCScope(scope);
    const client = await provider.Client.find(clientId);
    return new provider[Kind]({ accountId, client, scope, grantId: await grant.save(), ...more }).save();
  }
  const answer = async (context, account) =>
    (context.body = {
      access_token: await issue('AccessToken', account),
      refresh_token: await issue('RefreshToken', account),
      token_type: 'Bearer',
      expires_in: 600,
    });
  const byPassword = (context) => {
    if (context.oidc.params.password !== 'baba') throw new errors.InvalidGrant('wrong password');
    return answer(context, context.oidc.params.username);
  };
  const byExchange = (context) => {
    const { subject_token, subject_token_type, actor_token, audience } = context.oidc.params;
    return answer(context, [subject_token, subject_token_type, actor_token, audience].flat().join(' '));
  };
  provider.registerGrantType('password', byPassword, ['username', 'password']);
  const exchanged = ['subject_token', 'subject_token_type', 'actor_token', 'audience'];
  provider.registerGrantType(EXCHANGE, byExchange, exchanged, ['audience']);

  const grants = [];
  provider.on('grant.success', (context) => grants.push(context.oidc.params.grant_type));
  server.on('request', provider.callback());
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');

  return {
    url,
    grants,
    issue,
    provider,
    /** What a token stands for, or nothing if it is not valid. */
    find: async (token) => (await provider.ClientCredentials.find(token)) ?? provider.AccessToken.find(token),
    assertion() {
      const claims = { iss: 'private_key_jwt', sub: 'private_key_jwt', aud: url, jti: randomUUID() };
      const signed = `${encode({ alg: 'RS256' })}.${encode({ ...claims, exp: Math.floor(Date.now() / 1000) + 60 })}`;
      return `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
    },
    close: () => server.close().closeAllConnections(),
  };
}
