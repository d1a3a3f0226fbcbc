import * as oauth from 'openid-client';
import { parseJson, stringifyJson } from '../../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import type { HttpRequest } from '../http/request.ts';
import { send } from '../http/send.ts';
import { classifyByDefault } from '../http/statuses.ts';
import { tlsFor } from '../http/transport/tls.ts';
import type { TokenPolicy } from './policy.ts';

const RESPONSE_LIMIT = 1_000_000;

function clientAuthentication({ id, secret, assertion, authentication }: TokenPolicy['client']): oauth.ClientAuth {
  if (authentication?.endsWith('_jwt') && assertion !== undefined)
    return (_server, _client, body) => {
      body.set('client_id', id!);
      body.set('client_assertion_type', 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer');
      body.set('client_assertion', assertion);
    };
  if (id === undefined) return () => {};
  if (authentication === 'none' || secret === undefined) return oauth.None();
  if (authentication === 'client_secret_basic') return oauth.ClientSecretBasic(secret);
  return authentication === 'client_secret_jwt' ? oauth.ClientSecretJwt(secret) : oauth.ClientSecretPost(secret);
}

function asJson(form: URLSearchParams): string {
  const valueOf = (name: string) => (form.getAll(name).length > 1 ? form.getAll(name) : form.get(name));
  return JSON.stringify(Object.fromEntries([...form.keys()].map((name) => [name, valueOf(name)])));
}

function parseAnswer(body: Buffer): Json {
  try {
    return parseJson(new TextDecoder().decode(body));
  } catch {
    return null;
  }
}

/**
 * Keeps only the members of a token response that a call needs, since openid-client rejects any nonstandard member.
 * Real authorities send nulls, scopes as a list, and types such as `bot` for a bearer token.
 */
function tokenIn({ access_token: access = null, refresh_token: refresh, expires_in: life }: JsonObject): JsonObject {
  const seconds = typeof life === 'string' ? Number.parseFloat(life) : life;
  return {
    access_token: access,
    token_type: 'bearer',
    ...(typeof refresh === 'string' && refresh !== '' && { refresh_token: refresh }),
    ...(typeof seconds === 'number' && seconds >= 0 && { expires_in: seconds }),
  };
}

/**
 * Sends openid-client's requests through our HTTP transport, with the step's signal, limits and error classification.
 */
function fetcher(policy: TokenPolicy, step: ConnectorContext): oauth.CustomFetch {
  return async (url, { method, headers, body: form }) => {
    // The authority may have a certificate from a public CA even when the service uses a private CA.
    const tls = policy.tls && tlsFor(policy.tls, true);
    const request: HttpRequest = { method, url: new URL(url), headers: { ...headers }, tls, onQueued: step.onQueued };
    if (request.url.protocol !== 'https:' && new URL(policy.authority).protocol === 'https:')
      throw new Error('its token endpoint is less secure than the authority');
    if (headers.authorization) step.conceal(headers.authorization.replace(/^Basic /, ''));
    if (form instanceof URLSearchParams) {
      const wantsJson = policy.request?.encoding === 'application/json';
      request.body = wantsJson ? asJson(form) : form.toString();
      if (wantsJson) request.headers['content-type'] = 'application/json';
      step.conceal(form.get('client_assertion') ?? '');
    }
    const { signal, mask } = step;
    const options = {
      signal,
      mask,
      redirect: method === 'GET',
      classify: classifyByDefault,
      bodyLimit: RESPONSE_LIMIT,
    };
    const answer = parseAnswer((await send(request, options)).body);
    const usable = method === 'POST' && isObject(answer) ? tokenIn(answer) : answer;
    return new Response(stringifyJson(usable), { headers: { 'content-type': 'application/json' } });
  };
}

/** The authority's endpoints, from the policy or by discovery, with the client's way to authenticate. */
export async function connectTo(policy: TokenPolicy, step: ConnectorContext): Promise<oauth.Configuration> {
  const { authority, endpoints, client } = policy;
  // openid-client requires a client id even when none is sent.
  const settings = [client.id ?? 'anonymous', undefined, clientAuthentication(client)] as const;
  const fetch = fetcher(policy, step);
  if (!endpoints)
    return oauth.discovery(new URL(authority), ...settings, {
      [oauth.customFetch]: fetch,
      execute: [oauth.allowInsecureRequests],
    });
  // The path is relative to the authority's URL even with a leading slash, as the standard's examples expect.
  const endpoint = new URL(endpoints.token.replace(/^\/+/, ''), authority.replace(/\/?$/, '/'));
  const configuration = new oauth.Configuration({ issuer: authority, token_endpoint: endpoint.href }, ...settings);
  configuration[oauth.customFetch] = fetch;
  oauth.allowInsecureRequests(configuration);
  return configuration;
}
