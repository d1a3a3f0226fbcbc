import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Ledger } from './ledger.js';
import { DROP_CONNECTION, problem, send } from './replies.js';
import { createRoutes } from './routes.js';

const isReply = (value) => value === DROP_CONNECTION || value?.status !== undefined;

/**
 * Starts a shop's stock, payment and shipping services on a loopback port: a free one, unless `port` is given.
 *
 * `onRequest({ route, key, body, phase })` is awaited twice for each request: with phase `'before'` the ledger is
 * changed, and `'after'`, just before the reply. `route` is the path and `key` is the request's Idempotency-Key.
 * If it returns `{ status, body? }` or `DROP_CONNECTION`, that is the reply.
 */
export async function startServices({ port = 0, onRequest } = {}) {
  const ledger = new Ledger();
  const routes = createRoutes(ledger);

  async function answer(request) {
    const route = request.url;
    const handle = request.method === 'POST' && routes.get(route);
    if (!handle) return problem(404, 'NotFound', `There is no ${request.method} ${route}`);
    const body = await json(request).catch(() => null);
    if (body === null) return problem(400, 'InvalidRequest', 'The body must be a JSON object');

    const key = request.headers['idempotency-key'];
    const before = await onRequest?.({ route, key, body, phase: 'before' });
    if (isReply(before)) return before;
    const reply = handle(body, key);
    const after = await onRequest?.({ route, key, body, phase: 'after' });
    return isReply(after) ? after : reply;
  }

  const server = createServer(async (request, response) => {
    send(response, await answer(request).catch((error) => problem(500, 'InternalError', error.message)));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    ledger,
    async close() {
      await new Promise((resolve) => server.close(resolve).closeAllConnections());
    },
  };
}
