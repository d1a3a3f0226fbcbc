import { createServer, type RequestListener } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import { messageOf } from '../core/failure.ts';
import { Engine } from '../engine/engine.ts';
import { inspectMasked } from '../steps/log-masking.ts';
import type { Tokens } from './access.ts';
import { createApp } from './app.ts';
import { Breakers } from './breakers.ts';
import { Catalog } from './catalog.ts';
import type { Service } from './context.ts';
import { type LimitOptions, Limits } from './limits.ts';
import { listen } from './listen.ts';
import type { ServerLog } from './log.ts';
import { Metrics } from './metrics/index.ts';
import { problemResponse, RequestError } from './problems.ts';
import { keepPruning } from './retention.ts';
import { Stalls } from './stalls.ts';

const TIMEOUTS = {
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1000,
  // Longer than the minute for which proxies keep a connection. Otherwise a proxy may send a request just as the server
  // closes it.
  keepAliveTimeout: 75_000,
};
/** How long a drain waits for the requests in flight. */
const DRAIN_TIMEOUT = 5000;

export interface ServerSetup extends LimitOptions {
  address: string;
  port: number;
  tokens: Tokens;
  /** Where the workflows were loaded from, and the steps that they may call. */
  paths: string[];
  steps: readonly string[];
  /** In milliseconds. */
  retention?: number;
  encrypts: boolean;
  log: ServerLog;
  host: Service['host'];
  /** Called only after the port is bound, so that a server which cannot start has touched no run. */
  open(): Promise<Pick<Service, 'engine' | 'keyless'>>;
}

export interface RunningServer {
  url: string;
  /** Takes no more work, and gives attempts in flight `grace` milliseconds. */
  drain(grace: number): Promise<void>;
}

function listenerFor(fetch: Parameters<typeof getRequestListener>[0]): RequestListener {
  const listener = getRequestListener(fetch, {
    // Steps run in this process, and must find the globals as Node has them.
    overrideGlobalObjects: false,
    errorHandler: (error) => problemResponse(new RequestError('invalid', messageOf(error))),
  });
  return (request, response) => void listener(request, response);
}

export async function serve(setup: ServerSetup): Promise<RunningServer> {
  const { host, tokens, log, retention } = setup;
  let listener = listenerFor(() => problemResponse(new RequestError('unavailable', 'the server is starting')));
  const server = createServer(TIMEOUTS, (request, response) => listener(request, response));
  const url = await listen(server, setup);
  const { engine, keyless } = await setup.open().catch((error: unknown) => (server.close(), Promise.reject(error)));

  const stopping = new AbortController();
  const draining = stopping.signal;
  const catalog = new Catalog(setup.paths, setup.steps, Engine.inside(engine).workflows, log);
  const breakers = new Breakers(Engine.inside(engine).backend());
  const stalls = new Stalls(Engine.inside(engine).backend(), log);
  const metrics = new Metrics({ engine, catalog, breakers, stalls, encrypts: setup.encrypts });
  const limits = new Limits(engine, setup);
  const report = (error: unknown) => {
    log('error', `a request failed: ${inspectMasked(error)}`);
    return new RequestError('internal', 'the server failed, and its log says why');
  };
  listener = listenerFor(
    createApp({ host, engine, keyless, tokens, catalog, breakers, stalls, metrics, limits, draining, report }).fetch,
  );
  const backgroundTasks = [
    catalog.watch(draining),
    stalls.watch(draining),
    ...(retention === undefined ? [] : [keepPruning(engine, retention, log, draining)]),
  ];

  return {
    url,
    async drain(grace) {
      stopping.abort();
      await Promise.race([limits.settled(), sleep(DRAIN_TIMEOUT, undefined, { ref: false })]);
      await Promise.all([engine.close({ grace }), keyless.close(), ...backgroundTasks]);
      metrics.stop();
      breakers.stop();
      server.close().closeAllConnections();
    },
  };
}
