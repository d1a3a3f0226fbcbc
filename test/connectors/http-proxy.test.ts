import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Cancelled } from '../../src/core/failure.ts';
import { postEvent } from '../../src/hosts/events/post.ts';
import { callHttp } from '../../src/steps/connectors/http/index.ts';
import { proxyFor } from '../../src/steps/connectors/http/transport/proxy.ts';
import { certificateFor, serveTls } from './certificates.ts';
import { COMMUNICATION, failureOf, MISCONFIGURED, reply, serve, stepWith } from './support.ts';

afterEach(() => void vi.unstubAllEnvs());

const bank = certificateFor('bank');
const endpoint = { uri: 'https://pay.test/charges', authentication: { tls: { ca: bank.certificate } } };

/** Sets HTTPS_PROXY to a proxy on loopback, which hands each CONNECT to `onConnect`. */
async function serveProxy(onConnect) {
  const tunnels = [];
  const server = createServer().on('connect', (request, socket) => {
    tunnels.push([request.url, request.headers['proxy-authorization']]);
    onTestFinished(() => void socket.destroy());
    onConnect(socket.on('error', () => {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  vi.stubEnv('no_proxy', '');
  vi.stubEnv('https_proxy', `http://ann:PLANTED%40@127.0.0.1:${(server.address() as AddressInfo).port}`);
  return { tunnels, server };
}

test('HTTPS goes through one tunnel, and only the proxy sees its password', async () => {
  const { port } = await serveTls(bank);
  const { tunnels } = await serveProxy((socket) => {
    socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
    socket.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  for (let call = 0; call < 3; call++)
    expect(await callHttp({ method: 'post', endpoint }, stepWith())).toEqual({ client: null });
  expect(tunnels).toEqual([['pay.test:443', `Basic ${btoa('ann:PLANTED@')}`]]);
});

test.each([
  ['refuses', (socket) => socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n'), 'answered 407'],
  ['hangs up', (socket) => socket.destroy(), 'through the proxy'],
])('a proxy that %s leaves no doubt', async (_, onConnect, complaint) => {
  await serveProxy(onConnect);
  const failure = await failureOf(callHttp({ method: 'post', endpoint }, stepWith()));
  expect(failure).toMatchObject({ type: COMMUNICATION, retryable: undefined, outcomeUnknown: false });
  expect(failure.detail).toContain(complaint);
  expect(JSON.stringify(failure)).not.toContain('PLANTED');
});

test('a call that is stopped lets go of a silent proxy', async () => {
  const { server } = await serveProxy((socket) => socket.resume());
  const controller = new AbortController();
  const failure = failureOf(callHttp({ method: 'post', endpoint }, stepWith({ signal: controller.signal })));
  const [, socket] = await once(server, 'connect');
  controller.abort(new Cancelled());
  expect((await failure).outcomeUnknown).toBe(false);
  if (!socket.readableEnded) await once(socket, 'end');
});

test('plain HTTP is handed to the proxy, by calls and by the sink', async () => {
  const { url, requests } = await serve(reply(200, 'true'));
  vi.stubEnv('no_proxy', '');
  vi.stubEnv('http_proxy', url.replace('//', '//ann:pass@'));
  const output = await callHttp({ method: 'get', endpoint: 'http://pay.test:81/a?b', output: 'response' }, stepWith());
  expect(JSON.stringify(output)).not.toContain('proxy');
  await postEvent({ url: 'http://sink.test/in' }, { id: '1', type: 'paid' }, new AbortController().signal);
  expect(requests).toMatchObject([
    {
      url: 'http://pay.test:81/a?b',
      headers: { host: 'pay.test:81', 'proxy-authorization': `Basic ${btoa('ann:pass')}` },
    },
    { url: 'http://sink.test/in', method: 'POST' },
  ]);
});

test.each([
  ['', 'https://pay.test', true],
  ['*', 'https://pay.test', false],
  ['a.test,*', 'https://pay.test', false],
  ['pay.test', 'http://eu.pay.test', false],
  ['a.test', 'http://pay.test', true],
  ['a.test, PAY.test', 'https://pay.test', false],
  ['.pay.test', 'https://eu.pay.test', false],
  ['*.pay.test', 'https://eu.pay.test', false],
  ['pay.test', 'https://repay.test', true],
  ['pay.test:443', 'https://pay.test', false],
  ['pay.test:80', 'https://pay.test', true],
  ['192.0.2.0/24', 'https://192.0.2.7', false],
  ['192.0.2.0/24', 'https://198.51.100.7', true],
  ['192.0.2.0/99', 'https://192.0.2.7', true],
  ['2001:db8::1', 'https://[2001:db8::1]', false],
  ['2001:db8::/32', 'https://[2001:db8::1]', false],
  ['', 'http://localhost:8080', false],
  ['', 'http://127.0.0.1', false],
])('with NO_PROXY=%s, %s has a proxy: %s', (exempt, url, isProxied) => {
  for (const name of ['no_proxy', 'http_proxy']) vi.stubEnv(name, undefined);
  vi.stubEnv('NO_PROXY', exempt);
  vi.stubEnv('HTTP_PROXY', 'proxy.test:3128');
  expect(proxyFor(new URL(url))?.url.href).toBe(isProxied ? 'http://proxy.test:3128/' : undefined);
});

test('a proxy of another kind is a configuration error', async () => {
  vi.stubEnv('no_proxy', '');
  vi.stubEnv('https_proxy', 'socks5://127.0.0.1:1');
  expect(await failureOf(callHttp({ method: 'post', endpoint }, stepWith()))).toMatchObject(MISCONFIGURED);
});
