import { X509Certificate } from 'node:crypto';
import { createSecureContext, rootCertificates } from 'node:tls';
import { buildConnector } from 'undici';
import { RecentMap } from '../../../recent-map.ts';
import { misconfigured } from '../input.ts';

/** All members are PEM text, except the passphrase. */
export interface TlsSettings {
  certificate?: string;
  key?: string;
  passphrase?: string;
  /** Trusted in place of the public authorities. */
  ca?: string;
}

/** A connector for TLS connections. It caches TLS sessions, so two client identities must never share a connector. */
export interface Tls {
  id: number;
  connect: buildConnector.connector;
}

const MOST_IDENTITIES = 100;

// No connect timeout: the request's signal sets the time limit.
export const DEFAULT_TLS: Tls = { id: 0, connect: buildConnector({ timeout: 0 }) };

const identities = new RecentMap<Tls>(MOST_IDENTITIES);
let lastId = 0;

function contextFor({ certificate: cert, key, passphrase, ca }: TlsSettings, trustsPublic: boolean) {
  if ((cert === undefined) !== (key === undefined))
    throw misconfigured('tls needs both certificate and key, or neither');
  try {
    // Node silently ignores a CA that it cannot parse, and would then trust no server.
    if (ca !== undefined) new X509Certificate(ca);
    return createSecureContext({ cert, key, passphrase, ca: ca && trustsPublic ? [ca, ...rootCertificates] : ca });
  } catch (error) {
    const { code = 'it cannot be read' } = error as NodeJS.ErrnoException;
    throw misconfigured(`tls needs PEM text, and a key that fits its certificate and passphrase (${code})`);
  }
}

/** With `trustsPublic`, the settings' CA is trusted beside the public authorities. */
export function tlsFor(settings: TlsSettings, trustsPublic = false): Tls {
  const name = JSON.stringify([settings.certificate, settings.key, settings.passphrase, settings.ca, trustsPublic]);
  const tls = identities.get(name) ?? {
    id: ++lastId,
    connect: buildConnector({ timeout: 0, secureContext: contextFor(settings, trustsPublic) }),
  };
  identities.set(name, tls);
  return tls;
}
