import { z } from 'zod';
import type { Json } from '../../../core/json.ts';
import type { Connector } from '../../context.ts';
import { endpointSchema } from '../authentication/policy.ts';
import { makeCall } from './call.ts';
import { mapSchema, methodSchema, parseInput, responseOptions } from './input.ts';
import { buildRequest } from './request.ts';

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
  const { endpoint, output, redirect, ...parts } = parseInput(httpCallSchema, input, 'with');
  return makeCall(await buildRequest({ ...parts, ...endpoint }, step), { output, redirect }, step);
};
