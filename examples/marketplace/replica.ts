// One replica of the application. Start as many as you like on the same database.

import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import pg from 'pg';
import { pino } from 'pino';
import { openEngine } from 'unwind';
import { z } from 'zod';
import { createApp } from './app.ts';
import { connectProvider } from './provider.ts';
import { createSteps } from './steps.ts';
import * as workflows from './workflows.ts';

export const Settings = z.object({
  DATABASE_URL: z.string(),
  PROVIDER_URL: z.url(),
  WEBHOOK_SECRET: z.string().min(1),
  HOST: z.string().default('127.0.0.1'),
  PORT: z.coerce.number().default(3000),
  LOG_LEVEL: z.string().default('info'),
});

export async function startReplica(settings: z.infer<typeof Settings>) {
  const log = pino({ level: settings.LOG_LEVEL });
  const pool = new pg.Pool({ connectionString: settings.DATABASE_URL });
  pool.on('error', (error) => log.warn(error, 'lost an idle connection'));

  const steps = createSteps(pool, connectProvider(settings.PROVIDER_URL));
  const engine = await openEngine({ db: pool, workflows: [workflows], steps, log });

  const server = createApp(engine, pool, settings.WEBHOOK_SECRET).listen(settings.PORT, settings.HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  log.info({ port }, 'listening');

  async function stop() {
    // A console that follows a run keeps its request open, so requests get five seconds.
    setTimeout(() => server.closeAllConnections(), 5000).unref();
    await new Promise((resolve) => server.close(resolve));
    // This frees the replica's runs, and the others go on with them at once.
    await engine.close();
    await pool.end();
  }
  return { port, stop };
}
