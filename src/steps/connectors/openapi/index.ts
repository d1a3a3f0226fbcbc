import { z } from 'zod';
import type { Connector } from '../../context.ts';
import { makeCall } from '../http/call.ts';
import { authenticationSchema, endpointSchema, mapSchema, parseInput, responseOptions } from '../http/input.ts';
import { buildRequest } from '../http/request.ts';
import { cachedDocument } from './cache.ts';
import { findOperation } from './operation.ts';
import { describeRequest } from './request.ts';
import { locate } from './source.ts';

const openApiCallSchema = z.strictObject({
  document: z.strictObject({ name: z.string().nullish(), endpoint: endpointSchema }),
  operationId: z.string(),
  parameters: mapSchema.nullish(),
  authentication: authenticationSchema.nullish(),
  ...responseOptions,
});

/** One attempt of `call: openapi`. */
export const callOpenApi: Connector = async (input, step) => {
  const call = parseInput(openApiCallSchema, input, 'with');
  const document = await cachedDocument(locate(call.document.endpoint, step), step);
  const parts = describeRequest(findOperation(document, call.operationId), call.parameters ?? {}, step);
  return makeCall(buildRequest({ ...parts, authentication: call.authentication }, step), call, step);
};
