import { z } from 'zod';
import { MCP_METHODS } from '../../core/calls.ts';
import type { JsonObject } from '../../core/json.ts';
import { toStepPolicy } from '../../core/policy.ts';
import { compileTimed } from '../compile/expression.ts';
import { duration, list, map, openFields, text, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { type CallInput, endpoint, members, parameters } from './call-input.ts';

export const mcpShape = z.lazy(() =>
  openFields({
    protocolVersion: text.optional(),
    method: z.enum(MCP_METHODS),
    parameters: textOrMap.optional(),
    timeout: duration.optional(),
    transport: openFields({
      http: openFields({ endpoint: textOrMap, headers: textOrMap.optional() }).optional(),
      stdio: openFields({ command: text, arguments: list.optional(), environment: map.optional() }).optional(),
      options: map.optional(),
    }).refine(({ http, stdio }) => !http !== !stdio, 'give one of `http` and `stdio`'),
    client: z.looseObject({ name: text, version: text }).optional(),
  }),
);

export function compileMcp(site: Site, written: unknown): CallInput {
  const { timeout, ...call } = site.check(mcpShape, written);
  if (call.transport.stdio) site.at('transport', 'stdio').needsProcesses();
  if (call.transport.options)
    site.at('transport', 'options').report('warning', 'neither transport has options, so these are ignored', true);
  return {
    ...members({ parameters, transport: members({ http: members({ endpoint }) }) })(site, call as JsonObject),
    policy:
      timeout === undefined
        ? undefined
        : compileTimed(site, { timeout }, (given) => toStepPolicy({ timeout: { attempt: given.timeout } })),
  };
}
