import { ASYNCAPI_PROTOCOLS } from '../../../core/calls.ts';
import { type Json, type JsonObject, member } from '../../../core/json.ts';
import { type Authentication, hasScheme } from '../authentication/policy.ts';
import { misconfigured } from '../http/input.ts';
import { userinfoOf } from '../http/request.ts';
import { badDocument } from '../shared/source.ts';
import type { AsyncApiCall } from './index.ts';
import { valueAt } from './message.ts';
import type { AsyncApiOperation } from './operation.ts';

export type ProtocolName = (typeof ASYNCAPI_PROTOCOLS)[number];

/** Where an operation's messages go, and how. */
export interface ChannelRoute {
  protocol: ProtocolName;
  /** The server's URL, with the scheme to connect by. */
  url: URL;
  authentication?: Authentication | null;
  address: string;
  /** The bindings for this protocol. */
  bindings: { channel: JsonObject; operation: JsonObject };
  contentType: string;
  /** Where in a message its correlation id is. */
  correlation?: string;
}

const SECURE = /^(?:mqtts|secure-mqtt|amqps|https|wss|ssl|tls)$/;
const WILDCARDS: Partial<Record<ProtocolName, string>> = { mqtt: '+', mqtt5: '+', nats: '*', amqp: '*' };
/** Characters that would let a value escape its segment of an address. For URLs, values are percent-encoded instead. */
const SEPARATORS: Partial<Record<ProtocolName, RegExp>> = {
  mqtt: /[/+#]/,
  mqtt5: /[/+#]/,
  nats: /[\s.*>]/,
  amqp: /[.*#]/,
};

const textOf = (value: Json | undefined) =>
  typeof value === 'object' || value === undefined ? undefined : String(value);

/** The server's protocol, under the name that the standard uses. */
function protocolOf({ protocol, protocolVersion }: JsonObject): string {
  const name = (textOf(protocol) ?? 'none')
    .toLowerCase()
    .replace(/^secure-|-secure$|(?<=^(?:mqtt|amqp|http|ws))s$/, '');
  const major = textOf(protocolVersion)?.split('.')[0];
  return (name === 'mqtt' && major === '5') || (name === 'amqp' && major === '1') ? name + major : name;
}

function chooseServer({ servers, document }: AsyncApiOperation, { server, protocol }: AsyncApiCall): JsonObject {
  const speaks = (one: JsonObject) => [protocolOf(one), protocolOf(one).replace('mqtt5', 'mqtt')].includes(protocol!);
  const found = servers.find(([name, one]) => (server ? name === server.name : protocol === undefined || speaks(one)));
  if (found) return found[1];
  const wanted = server ? ` named ${JSON.stringify(server.name)}` : protocol ? ` that speaks ${protocol}` : '';
  const offered = servers.map(([name, one]) => `${name} (${protocolOf(one)})`).join(', ');
  throw badDocument(document.source, `has no server${wanted} for this channel${offered && `. It has: ${offered}`}`);
}

const fill = (template: string, valueOf: (name: string) => string) =>
  template.replace(/\{([^{}]+)\}/g, (_, name: string) => valueOf(name));

function checked(what: string, value: string | undefined, { enum: allowed }: JsonObject, forbidden?: RegExp): string {
  if (!value) throw misconfigured(`${what} has no value: give it in with.server.variables`);
  if (Array.isArray(allowed) && !allowed.map(textOf).includes(value))
    throw misconfigured(`${what} must be one of ${allowed.map(textOf).join(', ')}`);
  if (forbidden?.test(value) || value === '.' || value === '..')
    throw misconfigured(`${what} holds a separator or a wildcard`);
  return value;
}

function urlOf({ document }: AsyncApiOperation, server: JsonObject, protocol: ProtocolName, given: JsonObject): URL {
  const template =
    textOf(server.url) ?? `${textOf(server.host) ?? ''}${textOf(server.pathname)?.replace(/^\/?/, '/') ?? ''}`;
  const written = fill(template, (name) => {
    const declared = document.map(member(document.map(server.variables), name));
    const value = textOf(member(given, name));
    // The document's own values may hold anything, and the workflow's stay inside their part of the URL.
    const forbidden = value === undefined || declared.enum ? undefined : /[^\w.:~-]/;
    return checked(`the server's {${name}}`, value ?? textOf(declared.default), declared, forbidden);
  });
  const [, writtenScheme = '', rest] = /^(?:([\w+-]+):\/\/)?(.*)$/s.exec(written)!;
  const family = protocol === 'mqtt5' ? 'mqtt' : protocol;
  const plain = family === 'mqtt' && writtenScheme.startsWith('ws') ? 'ws' : family;
  const isSecure = [writtenScheme, textOf(server.protocol)!].some((name) => SECURE.test(name.toLowerCase()));
  const url = URL.parse(`${!isSecure ? plain : plain === 'nats' ? 'tls' : `${plain}s`}://${rest}`);
  if (!url?.hostname || rest!.startsWith('/')) throw badDocument(document.source, 'has a server with no valid host');
  return url;
}

function addressOf(
  { document, channel, address }: AsyncApiOperation,
  protocol: ProtocolName,
  call: AsyncApiCall,
): string {
  return fill(address, (name) => {
    const declared = document.map(member(document.map(channel.parameters), name));
    const inMessage = call.message && valueAt(textOf(declared.location), call.message);
    const value = textOf(member(call.server?.variables ?? {}, name) ?? inMessage ?? declared.default);
    // A value that is given but empty is a mistake, and must not widen a subscription to everyone's messages.
    const isLeftOpen = value === undefined && !Object.hasOwn(call.server?.variables ?? {}, name);
    // A wildcard stands for a whole level. As a part of one, it would match nothing.
    const isLevel = address
      .split(protocol.startsWith('mqtt') ? '/' : '.')
      .every((level) => level === `{${name}}` || !level.includes(`{${name}}`));
    if (isLeftOpen && isLevel && call.subscription && WILDCARDS[protocol]) return WILDCARDS[protocol];
    const text = checked(`the channel's {${name}}`, value, declared, SEPARATORS[protocol]);
    return SEPARATORS[protocol] ? text : encodeURIComponent(text);
  });
}

export function routeOf(found: AsyncApiOperation, call: AsyncApiCall): ChannelRoute {
  const { document, message } = found;
  const server = chooseServer(found, call);
  const protocol = ASYNCAPI_PROTOCOLS.find((name) => name === protocolOf(server));
  if (!protocol)
    throw misconfigured(
      `AsyncAPI over ${protocolOf(server)} is not supported. These are: ${ASYNCAPI_PROTOCOLS.join(', ')}`,
    );
  const bindingOf = ({ bindings }: JsonObject) => document.map(document.map(bindings)[protocol.replace('5', '')]);
  const url = urlOf(found, server, protocol, call.server?.variables ?? {});
  const tls = call.authentication?.tls;
  if (tls && protocol !== 'http' && protocol !== 'ws')
    throw misconfigured("a policy's tls is only for calls over HTTP");
  const login = hasScheme(call.authentication) ? call.authentication : userinfoOf(url);
  const authentication = tls ? { ...login, tls } : login;
  url.username = url.password = '';
  return {
    protocol,
    url,
    authentication,
    address: addressOf(found, protocol, call),
    bindings: { channel: bindingOf(found.channel), operation: bindingOf(found.operation) },
    contentType: textOf(message.contentType ?? document.spec.defaultContentType) ?? 'application/json',
    correlation: textOf(document.map(message.correlationId).location),
  };
}

/** For HTTP and WebSocket, whose channels are paths below the server's. */
export function channelUrl({ url, address }: ChannelRoute): URL {
  const below = address && `/${address.replace(/^\//, '')}`;
  const whole = new URL(url.origin + (below ? url.pathname.replace(/\/$/, '') : url.pathname) + below);
  whole.search ||= url.search;
  return whole;
}
