import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { Failure } from '../../src/core/failure.ts';
import type { ConnectorContext } from '../../src/steps/context.ts';

export interface Seen {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export type Handler = (response: ServerResponse, request: Seen) => unknown;

/** Answers with JSON, or with text or bytes as they are. */
export const reply =
  (status: number, body: unknown = {}, headers: Record<string, string> = {}): Handler =>
  (response) =>
    response
      .writeHead(status, { 'content-type': 'application/json', ...headers })
      .end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));

export const drop: Handler = (response) => response.destroy();

/** A server on loopback until the test ends. Each handler answers one request, and the last one all the rest. */
export async function serve(...handlers: Handler[]) {
  const requests: Seen[] = [];
  const server = createServer(async (request, response) => {
    const seen = { method: request.method!, url: request.url!, headers: request.headers, body: await text(request) };
    const handler = handlers[requests.push(seen) - 1] ?? handlers.at(-1) ?? reply(200);
    handler(response, seen);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, close };
}

/** A handler that leaves the answer to the test. */
export function hold() {
  let handler!: Handler;
  const arrived = new Promise<ServerResponse>((resolve) => (handler = resolve));
  return { handler, arrived };
}

export const stepWith = (overrides: Partial<ConnectorContext> = {}): ConnectorContext => ({
  idempotencyKey: 'key-1',
  attempt: 1,
  runId: 'run-1',
  signal: new AbortController().signal,
  lastHeartbeat: undefined,
  heartbeat() {},
  secret: () => Promise.reject(new Error('connectors are handed their secrets')),
  afterUnknownOutcome: false,
  settings: {},
  conceal() {},
  concealIfSecret() {},
  mask: (text) => text,
  ...overrides,
});

export async function failureOf(attempt: Promise<unknown>): Promise<Failure> {
  const outcome = await attempt.then(
    (output) => new Error(`expected a Failure, but the call returned ${JSON.stringify(output)}`),
    (error: unknown) => error,
  );
  if (outcome instanceof Failure) return outcome;
  throw outcome;
}

export const MISCONFIGURED = {
  type: 'https://serverlessworkflow.io/spec/1.0.0/errors/configuration',
  retryable: false,
  outcomeUnknown: false,
};
export const COMMUNICATION = 'https://serverlessworkflow.io/spec/1.0.0/errors/communication';

/** A task that tries `task`, and gives its error if that is of this standard type. */
export const caught = (task: string, type: string) =>
  `guarded: { try: [ { it: ${task} } ], catch: { errors: { with: { type: 'https://serverlessworkflow.io/spec/1.0.0/errors/${type}' } }, do: [ { report: { set: '\${ $error }' } } ] } }`;
