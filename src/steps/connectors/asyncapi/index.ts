import { z } from 'zod';
import type { Json } from '../../../core/json.ts';
import type { Connector } from '../../context.ts';
import { authenticationSchema } from '../authentication/policy.ts';
import { mapSchema, parseInput } from '../http/input.ts';
import { locate, resourceSchema } from '../shared/source.ts';
import { cachedDocument } from './document.ts';
import { findOperation } from './operation.ts';
import { loadProtocol } from './protocols/index.ts';
import { routeOf } from './route.ts';
import { runSubscriptionStep, subscriptionSchema } from './subscriptions.ts';

const asyncApiCallSchema = z.strictObject({
  document: resourceSchema,
  channel: z.string().optional(),
  operation: z.string().optional(),
  server: z.strictObject({ name: z.string(), variables: mapSchema.nullish() }).optional(),
  protocol: z.string().optional(),
  message: z.strictObject({ payload: z.custom<Json>().optional(), headers: mapSchema.nullish() }).optional(),
  subscription: subscriptionSchema.optional(),
  authentication: authenticationSchema.nullish(),
});

export type AsyncApiCall = z.infer<typeof asyncApiCallSchema>;

/** One attempt of `call: asyncapi`: it publishes a message, or is one of the steps of a subscription. */
export const callAsyncApi: Connector = async (input, step, released, link) => {
  const call = parseInput(asyncApiCallSchema, input, 'with');
  async function find() {
    const document = await cachedDocument(locate('AsyncAPI document', call.document.endpoint, step), step);
    const route = routeOf(findOperation(document, call), call);
    return { route, protocol: await loadProtocol(route.protocol) };
  }
  if (call.subscription) return runSubscriptionStep(call.subscription, find, step, { released, link });
  const { route, protocol } = await find();
  return protocol.publish(route, { payload: call.message?.payload, headers: call.message?.headers ?? {} }, step);
};
