import { z } from 'zod';
import { MCP_METHODS } from '../../../core/calls.ts';
import { VERSION } from '../../../core/version.ts';
import type { Connector } from '../../context.ts';
import { endpointSchema } from '../authentication/policy.ts';
import { mapSchema, parseInput } from '../http/input.ts';
import { callInSession } from './session.ts';
import { httpTransport } from './http.ts';
import { stdioTransport } from './stdio.ts';

const scalar = z.union([z.string(), z.number(), z.bigint(), z.boolean()], 'expected text').transform(String);

const mcpCallSchema = z.strictObject({
  protocolVersion: z.string().default('2025-06-18'),
  method: z.enum(MCP_METHODS),
  parameters: mapSchema.nullish(),
  transport: z.union([
    z.object({ http: z.object({ endpoint: endpointSchema, headers: mapSchema.nullish() }) }),
    z.object({
      stdio: z.object({
        command: z.string().min(1, 'is empty'),
        arguments: z.array(scalar).default([]),
        environment: z.record(z.string(), scalar).default({}),
      }),
    }),
  ]),
  client: z.object({ name: z.string(), version: z.string() }).default({ name: 'unwind', version: VERSION }),
});

/** One attempt of `call: mcp`, in a session of its own. */
export const callMcp: Connector = async (input, step) => {
  const { transport, parameters, ...call } = parseInput(mcpCallSchema, input, 'with');
  const link = 'http' in transport ? httpTransport(transport.http, step) : await stdioTransport(transport.stdio, step);
  return callInSession(link, { ...call, parameters: parameters ?? {} }, step);
};
