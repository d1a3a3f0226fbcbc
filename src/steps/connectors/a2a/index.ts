import { z } from 'zod';
import { A2A_METHODS } from '../../../core/calls.ts';
import { Failure, standardFailure } from '../../../core/failure.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import type { Connector } from '../../context.ts';
import { endpointSchema } from '../authentication/policy.ts';
import { mapSchema, parseInput } from '../http/input.ts';
import { asRuntimeError } from '../shared/rpc.ts';
import { resourceSchema } from '../shared/source.ts';
import { ask } from './ask.ts';
import { type Agent, agentOnCard } from './card.ts';
import { askTranslated } from './translate.ts';

const a2aCallSchema = z.strictObject({
  method: z.enum(A2A_METHODS),
  agentCard: resourceSchema.optional(),
  server: endpointSchema.optional(),
  parameters: mapSchema.nullish(),
});

/** The message's id is the step's key, so that an agent can tell a retry from a new message. */
function withMessageDefaults(parameters: JsonObject, key: string): JsonObject {
  const { message } = parameters;
  if (!isObject(message)) return parameters;
  return {
    ...parameters,
    message: { kind: 'message', ...message, messageId: message.messageId ?? key, role: message.role ?? 'user' },
  };
}

const statusSchema = z.object({ status: z.object({ state: z.string() }) });

/** An agent says in an ordinary result that it has not done what a message asked. */
function throwIfTaskFailed(results: Json[]): void {
  const last = results.findLast((result) => statusSchema.safeParse(result).success);
  const state = statusSchema.safeParse(last).data?.status.state;
  if (state !== 'failed' && state !== 'rejected' && state !== 'canceled') return;
  throw standardFailure('runtime', `the agent's task ended as ${state}`, {
    status: state === 'rejected' ? 422 : 500,
    retryable: false,
    outcomeUnknown: state !== 'rejected',
    data: last,
  });
}

/** One attempt of `call: a2a`. */
export const callA2a: Connector = async (input, step) => {
  const { method, agentCard, server, parameters: given } = parseInput(a2aCallSchema, input, 'with');
  const parameters = given && method.startsWith('message/') ? withMessageDefaults(given, step.idempotencyKey) : given;
  try {
    const agent: Agent = agentCard
      ? await agentOnCard(agentCard.endpoint, step)
      : { ...parseInput(endpointSchema, server, 'with.server'), version: '0.3' };
    const askAgent = agent.version === '0.3' ? ask : askTranslated;
    const results = await askAgent(agent, method, parameters ?? undefined, step);
    if (method.startsWith('message/')) throwIfTaskFailed(results);
    return method === 'message/stream' || method === 'tasks/resubscribe' ? results : results[0]!;
  } catch (error) {
    throw error instanceof Failure ? asRuntimeError(error) : error;
  }
};
