import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';
import { callAsyncApi } from '../../src/steps/connectors/asyncapi/index.ts';
import { scratchFolder } from '../support/folder.ts';
import { stepWith } from './support.ts';

export const fileWith = (document) => pathToFileURL(scratchFolder().write('api.json', JSON.stringify(document))).href;

/** The part of `with` that names the one channel of a document of this version. */
export function channelOn(server, address, { version = 3, channel, operation, message = {} } = {}) {
  const { host, ...rest } = server;
  const one = { message, ...operation };
  const document =
    version === 2
      ? {
          asyncapi: '2.6.0',
          servers: { main: { url: host, ...rest } },
          channels: { [address]: { publish: one, subscribe: one, ...channel } },
        }
      : {
          asyncapi: '3.0.0',
          servers: { main: server },
          channels: { orders: { address, messages: { order: message }, ...channel } },
          operations: { use: { action: 'send', channel: { $ref: '#/channels/orders' }, ...operation } },
        };
  return {
    document: { endpoint: fileWith(document) },
    ...(version === 2 ? { channel: address } : { operation: 'use' }),
  };
}

export const publish = (target, payload, { headers, ...step } = {}) =>
  callAsyncApi({ ...target, message: { payload, headers } }, stepWith({ idempotencyKey: randomUUID(), ...step }));

/** The steps of a subscription, as a run makes them. */
export function subscriber(target) {
  const id = randomUUID();
  const last = { cursor: null, lastId: null };
  let engine = new AbortController();
  const ask = (action, wait = 0) =>
    callAsyncApi({ ...target, subscription: { id, action, wait, ...last } }, stepWith(), engine.signal);
  return {
    id,
    /** Gets a message that the run then fails to record. */
    peek: async (wait = 30_000) => (await ask('receive', wait)).message,
    async take(wait = 30_000) {
      const output = await ask('receive', wait);
      if (output.message) Object.assign(last, { cursor: output.cursor, lastId: output.id });
      return output.message;
    },
    close: () => ask('close'),
    crash() {
      engine.abort();
      engine = new AbortController();
    },
  };
}

export const asyncApiTask = (input, beside = '') => `{ call: asyncapi, with: ${JSON.stringify(input)}, ${beside} }`;

/** Each handler gets one connection, and the last one all the rest. */
export async function serveSockets(...handlers) {
  const verifyClient = ({ req }) => req.headers.authorization !== 'Bearer wrong';
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, verifyClient });
  await once(server, 'listening');
  onTestFinished(() => server.clients.forEach((socket) => socket.terminate()) ?? server.close());
  const connections = [];
  server.on('connection', (socket, request) => {
    const count = connections.push({ request, closed: once(socket, 'close') });
    (handlers[count - 1] ?? handlers.at(-1))(socket);
  });
  const on = (more) => channelOn({ host: `127.0.0.1:${server.address().port}`, protocol: 'ws' }, '/orders', more);
  return { connections, on, task: (subscription, beside) => asyncApiTask({ ...on(), subscription }, beside) };
}
export const sending =
  (...payloads) =>
  (socket) =>
    payloads.forEach((payload) => socket.send(Buffer.isBuffer(payload) ? payload : JSON.stringify(payload)));
export const payloads = (messages) => messages.map(({ payload }) => payload);
