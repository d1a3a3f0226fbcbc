import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../engine/engine.ts';
import { identifyByToken, type Tokens } from './access.ts';
import { createApp } from './app.ts';
import type { Service } from './context.ts';
import { type LimitOptions, Limits } from './limits.ts';
import { listen } from './listen.ts';
import { listenerFor } from './node.ts';
import { problemResponse, RequestError } from './problems.ts';
import { keepPruning } from './retention.ts';
import { monitor, type MonitorSetup } from './service.ts';

const TIMEOUTS = {
  requestTimeout: 30_000,
  connectionsCheckingInterval: 1000,
  // Longer than the minute for which proxies keep a connection. Otherwise a proxy may send a request just as the server
  // closes it.
  keepAliveTimeout: 75_000,
};
/** How long a drain waits for the requests in flight. */
const DRAIN_TIMEOUT = 5000;

export interface ServerSetup extends LimitOptions, MonitorSetup {
  address: string;
  port: number;
  tokens: Tokens;
  /** In milliseconds. */
  retention?: number;
  host: Service['host'];
  /** Called only after the port is bound, so that a server which cannot start has touched no run. */
  open(): Promise<{ engine: Engine; keyless: Engine }>;
}

export interface RunningServer {
  url: string;
  /** Takes no more work, and gives attempts in flight `grace` milliseconds. */
  drain(grace: number): Promise<void>;
}

export async function serve(setup: ServerSetup): Promise<RunningServer> {
  const { host, tokens, log, retention } = setup;
  let listener = listenerFor(() => problemResponse(new RequestError('unavailable', 'the server is starting')));
  const server = createServer(TIMEOUTS, (request, response) => listener(request, response));
  const url = await listen(server, setup);
  const { engine, keyless } = await setup.open().catch((error: unknown) => (server.close(), Promise.reject(error)));

  const stopping = new AbortController();
  const draining = stopping.signal;
  const monitors = monitor(engine, setup);
  const limits = new Limits(engine, setup);
  const identify = identifyByToken(tokens, engine, keyless);
  const app = createApp({ ...monitors, path: '', host, identify, limits, draining });
  listener = listenerFor((request) => app.fetch(request, {}));
  const backgroundTasks = [
    monitors.catalog.watch(draining),
    monitors.stalls.watch(draining),
    ...(retention === undefined ? [] : [keepPruning(engine, retention, log, draining)]),
  ];

  return {
    url,
    async drain(grace) {
      stopping.abort();
      await Promise.race([limits.settled(), sleep(DRAIN_TIMEOUT, undefined, { ref: false })]);
      await Promise.all([engine.close({ grace }), keyless.close(), ...backgroundTasks]);
      monitors.stop();
      server.close().closeAllConnections();
    },
  };
}
