// RFC 7616, and the older form without `qop` of RFC 2069.
import { createHash, randomBytes } from 'node:crypto';
import type { HttpRequest } from '../http/request.ts';
import type { Login } from './policy.ts';

/** Strongest first. */
const HASHES = { 'SHA-512-256': 'sha512-256', 'SHA-256': 'sha256', MD5: 'md5' };

/** A parameter with its value, or else the name of a scheme. */
const PART = /([\w!#$%&'*+.^`|~-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

function digestChallenges(header: string): Map<string, string>[] {
  const found: { scheme: string; parameters: Map<string, string> }[] = [];
  for (const [, name, quoted, bare] of header.matchAll(PART)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) found.push({ scheme: name!.toLowerCase(), parameters: new Map() });
    else found.at(-1)?.parameters.set(name!.toLowerCase(), value);
  }
  return found.filter(({ scheme }) => scheme === 'digest').map(({ parameters }) => parameters);
}

function strongestIn(header: string) {
  const challenges = digestChallenges(header).filter((challenge) => challenge.has('nonce'));
  for (const [name, hash] of Object.entries(HASHES)) {
    for (const challenge of challenges) {
      const algorithm = (challenge.get('algorithm') ?? 'MD5').toUpperCase();
      const offered = challenge.get('qop')?.split(/\s*,\s*/);
      const qop = ['auth', 'auth-int'].find((one) => offered?.includes(one));
      if ([name, `${name}-SESS`].includes(algorithm) && (qop || !offered))
        return { challenge, hash, qop, perSession: algorithm !== name };
    }
  }
  return undefined;
}

const quote = (text: string) => `"${text.replace(/["\\]/g, '\\$&')}"`;
/** A header arrives as one character for each byte, and is hashed as those bytes. */
const asBytes = (text: string | Buffer) => Buffer.from(text).toString('latin1');
const percentEncoded = (text: string) =>
  asBytes(text).replace(/[^\w.-]/g, (byte) => `%${Buffer.from(byte, 'latin1').toString('hex').toUpperCase()}`);

/** The Authorization header for a WWW-Authenticate header, or undefined if no Digest challenge is supported. */
export function answerDigest(
  header: string,
  { method, url, body = '' }: HttpRequest,
  { username, password }: Login,
  cnonce = randomBytes(16).toString('hex'),
): { header: string; response: string; isStale: boolean } | undefined {
  const chosen = strongestIn(header);
  if (!chosen) return undefined;
  const { challenge, qop, perSession } = chosen;
  const { realm = '', nonce = '', algorithm, opaque, stale, userhash } = Object.fromEntries(challenge);
  const hash = (...parts: string[]) => createHash(chosen.hash).update(parts.join(':'), 'latin1').digest('hex');
  const [uri, count] = [url.pathname + url.search, '00000001'];

  const ofLogin = hash(asBytes(username), realm, asBytes(password));
  const secret = perSession ? hash(ofLogin, nonce, cnonce) : ofLogin;
  const ofRequest = qop === 'auth-int' ? hash(method, uri, hash(asBytes(body))) : hash(method, uri);
  const response = qop ? hash(secret, nonce, count, cnonce, qop, ofRequest) : hash(secret, nonce, ofRequest);

  const plainName = /^[ -~]*$/.test(username)
    ? `username=${quote(username)}`
    : `username*=UTF-8''${percentEncoded(username)}`;
  const parts = [
    userhash?.toLowerCase() === 'true' ? `username="${hash(asBytes(username), realm)}", userhash=true` : plainName,
    `realm=${quote(realm)}, nonce=${quote(nonce)}, uri=${quote(uri)}, response="${response}"`,
    algorithm && `algorithm=${algorithm}`,
    qop && `qop=${qop}, nc=${count}`,
    (qop || perSession) && `cnonce="${cnonce}"`,
    opaque !== undefined && `opaque=${quote(opaque)}`,
  ];
  return { header: `Digest ${parts.filter(Boolean).join(', ')}`, response, isStale: stale?.toLowerCase() === 'true' };
}
