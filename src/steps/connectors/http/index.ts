import { z } from 'zod';
import type { Json } from '../../../core/json.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { Connector, ConnectorContext } from '../../context.ts';
import { endpointSchema } from '../authentication/policy.ts';
import { mapSchema, methodSchema, parseInput, type ResponseOptions, responseOptions } from './input.ts';
import { toOutput } from './output.ts';
import { buildRequest, type HttpRequest } from './request.ts';
import { send } from './send.ts';
import { classifierFor } from './statuses.ts';

const httpCallSchema = z.strictObject({
  method: methodSchema,
  endpoint: endpointSchema,
  headers: mapSchema.nullish(),
  query: mapSchema.nullish(),
  body: z.custom<Json>().optional(),
  ...responseOptions,
});

/** One attempt of `call: http`. */
export const callHttp: Connector = async (input, step) => {
  const { method, endpoint, headers, query, body, output, redirect } = parseInput(httpCallSchema, input, 'with');
  const { uri, authentication } = endpoint;
  const request = await buildRequest({ method, uri, authentication, headers, query, body }, step);
  return makeCall(request, { output, redirect }, step);
};

/** Sends a step's request, and returns the step's output. */
export async function makeCall(request: HttpRequest, options: ResponseOptions, step: ConnectorContext): Promise<Json> {
  const redirect = options.redirect ?? false;
  const response = await send(request, {
    signal: step.signal,
    redirect,
    classify: classifierFor(step, redirect),
    bodyLimit: PAYLOAD_LIMIT,
    mask: step.mask,
  });
  return toOutput(request, response, options.output ?? 'content', step.mask);
}
