// The routes. Each starts a run or tells one something, and answers at once.

import { randomUUID, timingSafeEqual } from 'node:crypto';
import express, { type ErrorRequestHandler, type Request } from 'express';
import type pg from 'pg';
import { type Engine, EngineError } from 'unwind';
import { createHandler, toNodeListener } from 'unwind/server';
import { login } from './login.ts';
import { signatureOf } from './provider.ts';
import { checkout, membership, type Order, refundRequest } from './workflows.ts';

export function createApp(engine: Engine, pool: pg.Pool, webhookSecret: string) {
  const app = express();

  app.get('/healthz', (_, response) => response.sendStatus(204));

  app.post('/webhooks/payments', express.raw({ type: () => true }), async (request, response) => {
    const expected = Buffer.from(signatureOf(request.body ?? '', webhookSecret));
    const given = Buffer.from(request.get('signature') ?? '');
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) return response.sendStatus(401);
    // With the provider's id, a webhook that comes twice is one event.
    const { id, type, data } = JSON.parse(request.body);
    await engine.publish({ source: '/provider', id, type, data });
    return response.sendStatus(204);
  });

  app.use(login);

  const operations = createHandler(engine, {
    path: '/ops',
    authorize: (_, { user }: Request) => user.isStaff && { access: 'full', name: user.name },
  });
  app.use('/ops', toNodeListener(operations));

  app.post('/products/:sku/orders', async ({ params, user }, response) => {
    // The order and its checkout are committed together, or neither is.
    const order = await inTransaction(pool, async (transaction) => {
      const { rows } = await transaction.query<Order>(
        `INSERT INTO orders (id, customer, seller, sku, cents)
         SELECT $1, $2, seller, sku, cents FROM products WHERE sku = $3 RETURNING *`,
        [randomUUID(), user.name, params.sku],
      );
      const [order] = rows;
      if (order) await engine.start(checkout, order, { id: `checkout-${order.id}`, transaction });
      return order;
    });
    return order ? response.status(202).json(order) : response.sendStatus(404);
  });

  app.post('/orders/:id/refund', async ({ params, user }, response) => {
    const paid = "SELECT * FROM orders WHERE id = $1 AND customer = $2 AND status = 'paid'";
    const [order] = (await pool.query<Order>(paid, [params.id, user.name])).rows;
    if (!order) return response.sendStatus(404);
    // An id runs once, so an order is refunded once however often this is asked.
    await engine.start(refundRequest, order, { id: `refund-${order.id}` });
    return response.sendStatus(202);
  });

  app.post('/orders/:id/refund/decision', express.json(), async ({ params, body, user }, response) => {
    if (!user.isStaff) return response.sendStatus(403);
    const data = { approved: body?.approved === true, by: user.name };
    await engine.run(refundRequest, `refund-${params.id}`).send({ type: 'decision', data });
    return response.sendStatus(202);
  });

  app.post('/memberships', express.json(), async ({ body, user }, response) => {
    const { id } = await engine.start(membership, { customer: user.name, plan: body?.plan });
    response.status(202).json({ id });
  });

  app.delete('/memberships/:id', async ({ params, user }, response) => {
    const run = engine.run(params.id);
    const { workflow, tags } = await run.show({ detail: 'state' });
    if (workflow !== 'membership' || tags?.customer !== user.name) return response.sendStatus(404);
    await run.cancel();
    return response.sendStatus(202);
  });

  app.get('/activity', async ({ user }, response) => {
    const runs = await engine.list({ tags: { customer: user.name } });
    response.json(runs.map(({ id, workflow, status }) => ({ id, workflow, status })));
  });

  return app.use(refusals);
}

const STATUSES: Partial<Record<EngineError['code'], number>> = { invalid: 400, 'not-found': 404, conflict: 409 };

const refusals: ErrorRequestHandler = (error, _, response, next) => {
  const status = error instanceof EngineError && STATUSES[error.code];
  if (status) response.status(status).json({ error: error.message });
  else next(error);
};

async function inTransaction<Result>(pool: pg.Pool, work: (client: pg.PoolClient) => Promise<Result>) {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    const result = await work(client);
    await client.query('COMMIT');
    return result;
  } catch (error) {
    await client.query('ROLLBACK');
    throw error;
  } finally {
    client.release();
  }
}
