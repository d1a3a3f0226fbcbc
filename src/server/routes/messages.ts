import { z } from '@hono/zod-openapi';
import { toMilliseconds } from '../../core/duration.ts';
import { Failure, toProblem } from '../../core/failure.ts';
import { toPayload } from '../../core/payload.ts';
import type { Api, Service } from '../context.ts';
import { RequestError } from '../problems.ts';
import { waitUntil } from '../waiting.ts';
import { byId, jsonBody, jsonResponse, REFUSED, waitQuery } from './shapes.ts';

const MESSAGES = [
  ['query', 'queries', 'Ask a TypeScript workflow about its state'],
  ['update', 'updates', 'Send a TypeScript workflow an update, and wait for its reply (30s by default)'],
] as const;

export function addMessages(api: Api, { limits, draining }: Service): void {
  for (const [kind, plural, summary] of MESSAGES) {
    api.openapi(
      {
        method: 'post',
        path: `/api/runs/{id}/${plural}/{name}`,
        operationId: `${kind}Run`,
        summary,
        request: {
          params: byId.extend({ name: z.string() }),
          query: waitQuery,
          body: jsonBody(z.strictObject({ input: z.unknown().optional() }), false),
        },
        responses: { 200: jsonResponse("The workflow's reply", z.object({ output: z.unknown() })), ...REFUSED },
      },
      async (context) => {
        const { id, name } = context.req.valid('param');
        const input = toPayload(context.req.valid('json').input, `the ${kind}'s input`);
        let isAnswered = false;
        const run = context.var.engine.run(id);
        const reply = run[kind](name, input).finally(() => (isAnswered = true));
        reply.catch(() => {});
        const timeout = toMilliseconds(context.req.valid('query').wait ?? '30s');
        await waitUntil({ context, draining, timeout }, () => isAnswered);
        if (!isAnswered && kind === 'update') limits.holdUntil(reply);
        if (!isAnswered)
          throw new RequestError(
            'no-reply',
            `the run has not replied yet${kind === 'update' ? '. The update stands, so do not send it again' : ''}`,
          );
        const output = await reply.catch((error: unknown) => {
          throw error instanceof Failure
            ? new RequestError('rejected', `the workflow refused the ${kind}`, toProblem(error))
            : error;
        });
        return context.json({ output }, 200);
      },
    );
  }
}
