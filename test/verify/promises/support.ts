import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { BrokenPromises, checkStep } from 'unwind/testing';
import { onTestFinished } from 'vitest';

export const newOrder = () => ({ id: randomUUID(), cents: 900 });

/** The names of the promises that a check finds broken. */
export const brokenBy = (check) =>
  checkStep(check).then(
    () => [],
    (error) => (error instanceof BrokenPromises ? error.broken.map(({ promise }) => promise) : Promise.reject(error)),
  );

/** A payment provider on loopback. It keeps every promise, but for the one `flaw`. */
export async function startBank(flaw) {
  const charges = [];
  const voided = new Set();
  const chargeUnder = (key) => charges.find((charge) => charge.key === key);
  const routes = {
    'POST /charges'({ id: orderId, cents }, key) {
      if (voided.has(key) && flaw !== 'forgets a void') return [422, { error: 'voided' }];
      if (!chargeUnder(key) || flaw === 'ignores keys')
        charges.push({ id: `ch-${charges.length}`, key, orderId, cents });
      return [200, { id: chargeUnder(key).id }];
    },
    'POST /voids'({ key }) {
      if (!chargeUnder(key) && flaw === 'voids only what it has') return [404, { error: 'no such charge' }];
      if (voided.has(key) && flaw === 'refuses a second void') return [400, { error: 'already voided' }];
      voided.add(key);
      for (const charge of charges) if (charge.key === key) charge.cents = 0;
      return [200, {}];
    },
    'GET /charges': (_, key) => [
      200,
      chargeUnder(key) && flaw !== 'finds nothing' ? [{ id: chargeUnder(key).id }] : [],
    ],
  };
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
    const body = request.method === 'POST' ? await json(request) : undefined;
    const key = searchParams.get('key') ?? request.headers['idempotency-key'];
    const [status, reply] = routes[`${request.method} ${pathname}`](body, key);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    centsFor: (id) => charges.reduce((sum, { orderId, cents }) => sum + (orderId === id ? cents : 0), 0),
  };
}
