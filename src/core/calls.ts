// What the compiler and the connectors both know about the built-in calls.
import { isObject, type Json } from './json.ts';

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

/** Names a setting that an OAuth 2 policy needs to get a token, and that the standard's schema does not require. */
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

export const MCP_METHODS = [
  'tools/list',
  'tools/call',
  'prompts/list',
  'prompts/get',
  'resources/list',
  'resources/read',
  'resources/templates/list',
] as const;

export const A2A_METHODS = [
  'message/send',
  'message/stream',
  'tasks/get',
  'tasks/list',
  'tasks/cancel',
  'tasks/resubscribe',
  'tasks/pushNotificationConfig/set',
  'tasks/pushNotificationConfig/get',
  'tasks/pushNotificationConfig/list',
  'tasks/pushNotificationConfig/delete',
  'agent/getAuthenticatedExtendedCard',
] as const;

const READING_METHODS = new Map([
  ['http', /^(get|head)$/i],
  ['mcp', /\/(list|get|read)$/],
  ['a2a', /\/(list|get|resubscribe|getAuthenticatedExtendedCard)$/],
]);

/** Whether a built-in call with this `with` has no effect, unless its task says otherwise. */
export function onlyReads(call: unknown, input: unknown): boolean {
  if (!isObject(input)) return false;
  if (call === 'asyncapi') return input.subscription !== undefined;
  return typeof input.method === 'string' && READING_METHODS.get(call as string)?.test(input.method) === true;
}

export const ASYNCAPI_PROTOCOLS = ['mqtt', 'mqtt5', 'nats', 'amqp', 'http', 'ws'] as const;

/** What the steps of an AsyncAPI subscription do. */
export const SUBSCRIPTION_ACTIONS = ['receive', 'acknowledge', 'close'] as const;

/**
 * A subscription's connection to a broker that does not store messages. Times are by the clock of the process that
 * holds the connection.
 */
export type SubscriptionConnection = {
  id: string;
  since: number;
  /** The subscription had, or tried to open, an earlier connection. */
  isReopened: boolean;
  /** The server gives each message to only one of a subscription's connections. */
  isShared: boolean;
};

/** A message with its sequence number on its connection. */
export type NumberedMessage = { message: Json; connection: string; number: number; at: number };
