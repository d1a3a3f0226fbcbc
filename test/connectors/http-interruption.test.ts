import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { Cancelled, standardFailure } from '../../src/core/failure.ts';
import { callHttp } from '../../src/steps/connectors/http/index.ts';
import { COMMUNICATION, drop, failureOf, type Handler, hold, serve, stepWith } from './support.ts';

const timeout = standardFailure('timeout', 'the attempt took more than 1s');
const dropMidBody: Handler = (response) =>
  response.writeHead(200, { 'content-length': 9 }).write('[1', () => response.destroy());
const dropMidChunks: Handler = (response) =>
  response.writeHead(200, { 'content-type': 'text/plain' }).write('half', () => response.destroy());

/** A request that the server has read, and not answered. From here on, timers fire only when the test says so. */
async function inFlight(method: string) {
  const { handler, arrived } = hold();
  const { url, requests } = await serve(handler);
  const controller = new AbortController();
  const attempt = callHttp({ method, endpoint: url, redirect: true }, stepWith({ signal: controller.signal }));
  const response = await arrived;
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  return { attempt, response, controller, requests };
}

afterEach(() => void vi.useRealTimers());

test.each([
  ['post', drop, true],
  ['delete', drop, true],
  ['get', drop, false],
  ['post', dropMidBody, true],
  ['post', dropMidChunks, true],
])('a %s that loses its connection is retryable (%#)', async (method, handler, outcomeUnknown) => {
  const { url } = await serve(handler);
  const endpoint = `${url.replace('//', '//ann:PLANTED@')}/pay?key=PLANTED`;
  const failure = await failureOf(callHttp({ method, endpoint }, stepWith()));
  expect(failure).toMatchObject({ type: COMMUNICATION, retryable: undefined, outcomeUnknown });
  expect(failure.detail).toContain(`${url}/pay failed`);
  expect(JSON.stringify(failure)).not.toContain('PLANTED');
});

test('a connection that was never made has had no effect', async () => {
  const [closed, plain] = [await serve(), await serve()];
  closed.close();
  for (const endpoint of [closed.url, plain.url.replace('http:', 'https:')]) {
    const failure = await failureOf(callHttp({ method: 'post', endpoint }, stepWith()));
    expect(failure).toMatchObject({ type: COMMUNICATION, retryable: undefined, outcomeUnknown: false });
  }
});

test.each([timeout, new Cancelled()])('%s during the handshake ends the attempt with no effect', async (reason) => {
  const silent = createServer();
  onTestFinished(() => void silent.close());
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  const controller = new AbortController();
  const endpoint = `https://127.0.0.1:${(silent.address() as AddressInfo).port}`;
  const failure = failureOf(callHttp({ method: 'post', endpoint }, stepWith({ signal: controller.signal })));
  const [socket] = (await once(silent, 'connection')) as [Socket];
  const closed = new Promise((resolve) => socket.on('error', resolve).on('close', resolve).resume());
  controller.abort(reason);
  expect((await failure).outcomeUnknown).toBe(false);
  await closed;
});

test('a step that is already stopped sends nothing', async () => {
  const { url, requests } = await serve();
  const step = stepWith({ signal: AbortSignal.abort(new Cancelled()) });
  expect((await failureOf(callHttp({ method: 'post', endpoint: url }, step))).outcomeUnknown).toBe(false);
  expect(requests).toEqual([]);
});

test.each([
  ['post', timeout, { type: timeout.type, outcomeUnknown: true }],
  ['get', timeout, { type: timeout.type, outcomeUnknown: false }],
  ['get', new Cancelled(), { outcomeUnknown: false }],
])('a %s stops at once on %s', async (method, reason, expected) => {
  const { attempt, controller } = await inFlight(method);
  controller.abort(reason);
  expect(await failureOf(attempt)).toMatchObject(expected);
});

test('a cancelled POST may still finish', async () => {
  const { attempt, controller, response } = await inFlight('post');
  controller.abort(new Cancelled());
  vi.advanceTimersByTime(2999);
  response.writeHead(200, { 'content-type': 'application/json' }).end('"paid"');
  expect(await attempt).toBe('paid');
});

test('a cancelled POST is given up after 3 seconds', async () => {
  const { attempt, controller } = await inFlight('post');
  controller.abort(new Cancelled());
  vi.advanceTimersByTime(3000);
  expect((await failureOf(attempt)).outcomeUnknown).toBe(true);
});

test('a cancelled POST is not sent on to where it is redirected', async () => {
  const { attempt, controller, response, requests } = await inFlight('post');
  controller.abort(new Cancelled());
  response.writeHead(307, { location: '/next' }).end();
  expect((await failureOf(attempt)).outcomeUnknown).toBe(false);
  expect(requests).toHaveLength(1);
});
