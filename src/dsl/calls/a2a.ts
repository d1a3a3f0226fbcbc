import { z } from 'zod';
import { A2A_METHODS } from '../../core/calls.ts';
import type { JsonObject } from '../../core/json.ts';
import { fields, resourceShape, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { type CallInput, endpoint, members, parameters } from './call-input.ts';

export const a2aShape = z.lazy(() =>
  fields({
    method: z.enum(A2A_METHODS),
    agentCard: resourceShape.optional(),
    server: textOrMap.optional(),
    parameters: textOrMap.optional(),
  }),
);

export function compileA2a(site: Site, written: unknown): CallInput {
  const { server, ...call } = site.check(a2aShape, written);
  if (server === undefined && !call.agentCard) site.refuse('give `agentCard` or `server`');
  if (server !== undefined && call.agentCard)
    site.at('server').report('warning', '`server` is ignored beside `agentCard`', true);
  const compile = members({ agentCard: members({ endpoint }), server: endpoint, parameters });
  return compile(site, (call.agentCard ? call : { ...call, server }) as JsonObject);
}
