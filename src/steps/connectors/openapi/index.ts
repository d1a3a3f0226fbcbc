import { z } from 'zod';
import type { Connector } from '../../context.ts';
import { authenticationSchema } from '../authentication/policy.ts';
import { makeCall } from '../http/index.ts';
import { mapSchema, parseInput, responseOptions } from '../http/input.ts';
import { buildRequest } from '../http/request.ts';
import { locate, resourceSchema } from '../shared/source.ts';
import { cachedDocument } from './document.ts';
import { findOperation } from './operation.ts';
import { describeRequest } from './request.ts';

const openApiCallSchema = z.strictObject({
  document: resourceSchema,
  operationId: z.string(),
  parameters: mapSchema.nullish(),
  authentication: authenticationSchema.nullish(),
  ...responseOptions,
});

/** One attempt of `call: openapi`. */
export const callOpenApi: Connector = async (input, step) => {
  const call = parseInput(openApiCallSchema, input, 'with');
  const document = await cachedDocument(locate('OpenAPI document', call.document.endpoint, step), step);
  const parts = describeRequest(findOperation(document, call.operationId), call.parameters ?? {}, step);
  return makeCall(await buildRequest({ ...parts, authentication: call.authentication }, step), call, step);
};
