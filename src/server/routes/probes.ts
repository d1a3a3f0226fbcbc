import { z } from '@hono/zod-openapi';
import { Engine } from '../../engine/engine.ts';
import type { Api, Service } from '../context.ts';
import { RequestError } from '../problems.ts';
import { jsonResponse, REFUSED } from './shapes.ts';

export function addProbes(api: Api, { engine, metrics, draining }: Service): void {
  api.openapi(
    {
      method: 'get',
      path: '/healthz',
      operationId: 'getHealth',
      summary: 'Whether the server is taking work',
      security: [],
      responses: { 200: jsonResponse('It is', z.object({ status: z.literal('ok') })), ...REFUSED },
    },
    (context) => {
      if (draining.aborted) throw new RequestError('unavailable', 'the server is stopping');
      if (Engine.inside(engine).backend().isFailing?.())
        throw new RequestError('unavailable', 'the server cannot record its work: see its log');
      return context.json({ status: 'ok' as const }, 200);
    },
  );

  api.openapi(
    {
      method: 'get',
      path: '/metrics',
      operationId: 'getMetrics',
      summary: 'Metrics for Prometheus',
      responses: { 200: { description: 'The metrics', content: { 'text/plain': { schema: z.string() } } }, ...REFUSED },
    },
    async (context) => context.text(await metrics.scrape(), 200, { 'content-type': metrics.contentType }),
  );
}
