import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { answerDigest } from '../../src/steps/connectors/authentication/digest.ts';
import { playTasks } from '../dsl/support.ts';
import { caught, reply, serve } from './support.ts';

const request = { method: 'GET', url: new URL('http://www.example.org/dir/index.html'), headers: {} };

// The worked examples of RFC 7616, section 3.9.1, and RFC 2617, section 3.5.
const offer = (algorithm) =>
  `Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm=${algorithm}, nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v"`;
const CNONCE = 'f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ';

test.each([
  [offer('MD5'), 'Circle of Life', CNONCE, '8ca523f5e9506fed4657c9700eebdbec'],
  [
    `Basic realm="Digest, nonce=1", ${offer('MD5')}, ${offer('SHA-256')}, ${offer('SHA-3')}`,
    'Circle of Life',
    CNONCE,
    '753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1',
  ],
  [
    'Digest realm="testrealm@host.com", qop="auth,auth-int", nonce="dcd98b7102dd2f0e8b11d0f600bfb0c093"',
    'Circle Of Life',
    '0a4f113b',
    '6629fae49393a05397450978507c4ef1',
  ],
])('the answer to %s is the published one', (header, password, cnonce, response) => {
  expect(answerDigest(header, request, { username: 'Mufasa', password }, cnonce).response).toBe(response);
});

test('a name beyond ASCII is encoded, and a challenge that cannot be met is not answered', () => {
  const login = { username: "Jäsøn O'Doe", password: 'x' };
  expect(answerDigest(offer('MD5'), request, login).header).toContain("username*=UTF-8''J%C3%A4s%C3%B8n%20O%27Doe,");
  expect(answerDigest(offer('SHA-3'), request, login)).toBeUndefined();
});

/** A server that lets in ali with the password bäba. */
const guard = (parameters, hashName) => (response, seen) => {
  const hash = (text) => createHash(hashName).update(text).digest('hex');
  const pairs = (seen.headers.authorization ?? '').matchAll(/(\w+)=(?:"([^"]*)"|([^,]*))/g);
  const given = Object.fromEntries([...pairs].map(([, name, quoted, bare]) => [name, quoted ?? bare]));
  const login = hash('ali:shop:bäba');
  const one = parameters.includes('-sess') ? hash(`${login}:n1:${given.cnonce}`) : login;
  const two = hash(`${seen.method}:${seen.url}${parameters.includes('auth-int') ? `:${hash(seen.body)}` : ''}`);
  const middle = parameters.includes('qop') ? `${given.nc}:${given.cnonce}:${given.qop}:` : '';
  const name = parameters.includes('userhash') ? hash('ali:shop') : 'ali';
  const isRight =
    given.response === hash(`${one}:n1:${middle}${two}`) && given.username === name && given.opaque === 'o';
  const challenge = { 'www-authenticate': `Digest realm="shop", nonce="n1", opaque="o"${parameters}` };
  (isRight ? reply(200, seen.body) : reply(401, {}, challenge))(response, seen);
};

const post = (url, digest) =>
  `{ call: http, with: { method: post, body: { to: é }, endpoint: { uri: '${url}/pay?a=1', authentication: { digest: ${digest} } } } }`;
const LOGIN = '{ username: ali, password: bäba }';

test.each([
  ['', 'md5'],
  [', qop="auth", algorithm=MD5-sess', 'md5'],
  [', qop="auth-int", algorithm=SHA-256', 'sha256'],
  [', qop="auth", algorithm=SHA-512-256, userhash=true', 'sha512-256'],
])('a POST meets the challenge "%s" from a secret, under one key', async (parameters, hash) => {
  const { url, requests } = await serve(guard(parameters, hash));
  const { output } = await playTasks(`a: ${post(url, '{ use: login }')}`, {
    more: 'use: { secrets: [login] }',
    secrets: () => '{"username":"ali","password":"bäba"}',
  });
  expect(output).toEqual({ to: 'é' });
  expect(requests[1].headers['idempotency-key']).toBe(requests[0].headers['idempotency-key']);
});

test('a stale nonce is answered once more', async () => {
  const challenge = (more) => reply(401, {}, { 'www-authenticate': `Digest realm="shop", opaque="o", ${more}` });
  const { url } = await serve(challenge('nonce="n0"'), challenge('nonce="n1", stale=TRUE'), guard('', 'md5'));
  expect((await playTasks(`a: ${post(url, LOGIN)}`)).status).toBe('completed');
});

test('a wrong password is tried once, and the 401 is caught', async () => {
  const { url, requests } = await serve(guard('', 'md5'));
  const { output } = await playTasks(caught(post(url, '{ username: ali, password: no }'), 'communication'));
  expect([output.status, output.retryable, requests.length]).toEqual([401, false, 2]);
});
