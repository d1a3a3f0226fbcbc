import { BlockList, isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { type Client, Dispatcher, EnvHttpProxyAgent } from 'undici';
import { RecentMap } from '../../../recent-map.ts';
import type { HeaderMap } from '../headers.ts';
import { misconfigured } from '../input.ts';

const MOST_ORIGINS = 1000;
const UNUSED_PROXY = 'http://unused.invalid';

export interface Proxy {
  /** Without credentials. */
  url: URL;
  headers: HeaderMap;
}

export const hostnameOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

export const portOf = ({ port, protocol }: URL): string => port || (protocol === 'https:' ? '443' : '80');

const isLoopback = ({ hostname }: URL) => /^(?:127(?:\.\d+){3}|\[::1\]|(?:.+\.)?localhost\.?)$/.test(hostname);

const variable = (name: string) => process.env[name] ?? process.env[name.toUpperCase()];

/** undici does not read NO_PROXY's address ranges, such as `10.0.0.0/8`, or an IPv6 address without brackets. */
function isInRange(address: string, entry: string): boolean {
  const version = isIP(address);
  const [family, bits] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, network = entry, prefix = bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (version === 0 || isIP(network) !== version || Number(prefix) > bits) return false;
  const range = new BlockList();
  range.addSubnet(network, Number(prefix), family);
  return range.check(address, family);
}

/**
 * Asks undici whether NO_PROXY names the URL's host. EnvHttpProxyAgent cannot carry our requests, because its pool
 * reconnects and resends by its own rules. So it dispatches one request to a dispatcher that sends nothing, and a
 * direct route is the one that comes without a connector for a tunnel.
 */
function isNamedIn(noProxy: string, { origin }: URL): boolean {
  let isDirect = false;
  const factory = (_: unknown, { connect }: Client.Options) => {
    isDirect = typeof connect !== 'function';
    return Object.assign(new Dispatcher(), { dispatch: () => true });
  };
  const agent = new EnvHttpProxyAgent({ httpProxy: UNUSED_PROXY, httpsProxy: UNUSED_PROXY, noProxy, factory });
  agent.dispatch({ origin, method: 'GET', path: '/' }, {});
  return isDirect;
}

/** By origin and NO_PROXY. */
const exemptions = new RecentMap<boolean>(MOST_ORIGINS);

function isExempt(url: URL): boolean {
  const noProxy = variable('no_proxy') ?? '';
  const key = `${url.origin} ${noProxy}`;
  if (!exemptions.has(key)) {
    // undici takes `*` only as the whole of the variable.
    const matches = (entry: string) => entry === '*' || isInRange(hostnameOf(url), entry);
    exemptions.set(key, noProxy.split(/[\s,]+/).some(matches) || isNamedIn(noProxy, url));
  }
  return exemptions.get(key)!;
}

function parseProxy(written: string): Proxy {
  const url = URL.parse(written.includes('://') ? written : `http://${written}`);
  if (!url || !/^https?:$/.test(url.protocol))
    throw misconfigured('the proxy in HTTP_PROXY or HTTPS_PROXY must be an http: or https: URL');
  const login = url.username && Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`).toString('base64');
  return { url: new URL(url.origin), headers: login ? { 'proxy-authorization': `Basic ${login}` } : {} };
}

/** The proxy that the environment names for a URL. */
export function proxyFor(url: URL): Proxy | undefined {
  const written = (url.protocol === 'https:' && variable('https_proxy')) || variable('http_proxy');
  if (!written || isExempt(url)) return undefined;
  const proxy = parseProxy(written);
  // A proxy on another machine would reach its own loopback.
  return isLoopback(url) && !isLoopback(proxy.url) ? undefined : proxy;
}
