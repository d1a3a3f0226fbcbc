import { randomUUID } from 'node:crypto';
import type { AgentCard } from '@a2a-js/sdk';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import { parseJson, stringifyJson } from '../../../core/json-text.ts';
import { type Json, type JsonObject, mapBigInts, mapStrings } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { optionalPeer } from '../../optional-peer.ts';
import { misconfigured } from '../http/input.ts';
import { unusableAnswer } from '../shared/rpc.ts';
import { ask } from './ask.ts';
import type { Agent } from './card.ts';

const loadSdk = optionalPeer({
  neededBy: 'an agent of A2A 1.0',
  install: '@a2a-js/sdk@1',
  toError: misconfigured,
  load: (explain) =>
    Promise.all([
      import('@a2a-js/sdk/client').catch(explain),
      import('@a2a-js/sdk/compat/v0_3/server').catch(explain),
      import('@a2a-js/sdk/server').catch(explain),
    ]),
});

/**
 * The standard's methods and shapes are those of A2A 0.3. The SDK translates them to 1.0 and back only inside its
 * server, so that server's handler is put in front of the SDK's client, whose requests come back here to be sent.
 */
export async function askTranslated(
  agent: Agent,
  method: string,
  params: JsonObject | undefined,
  step: ConnectorContext,
): Promise<Json[]> {
  const [{ JsonRpcTransportFactory }, { LegacyJsonRpcTransportHandler }, { ServerCallContext }] = await loadSdk();
  const tenant: JsonObject = agent.tenant ? { tenant: agent.tenant } : {};
  // 0.3 has no form for a list of tasks, or for the card of an agent that does not speak it.
  if (method === 'agent/getAuthenticatedExtendedCard') return ask(agent, 'GetExtendedAgentCard', tenant, step);
  if (method === 'tasks/list') return ask(agent, 'ListTasks', { ...params, ...tenant }, step);

  // The SDK passes messages through JSON, so each BigInt goes through it as text that nothing else can be.
  const mark = randomUUID();
  const hide = (value: Json) => mapBigInts(value, (whole) => `${mark}${whole}`);
  const reveal = (value: Json) =>
    mapStrings(value, (text) => (text.startsWith(mark) ? BigInt(text.slice(mark.length)) : text));

  let asked: Promise<Json[]> | undefined;
  const fetchImpl: typeof fetch = async (_, init) => {
    const request = parseJson<{ id: number; method: string; params: JsonObject }>(init!.body as string);
    const results = await (asked = ask(
      agent,
      request.method,
      reveal({ ...request.params, ...tenant }) as JsonObject,
      step,
    ));
    const answers = results.map((result) => stringifyJson({ jsonrpc: '2.0', id: request.id, result: hide(result) }));
    if (new Headers(init!.headers).get('accept') !== 'text/event-stream') return new Response(answers[0]);
    return new Response(answers.map((answer) => `data: ${answer}\n\n`).join(''), {
      headers: { 'content-type': 'text/event-stream' },
    });
  };
  const card = { capabilities: { streaming: true }, supportedInterfaces: [] } as unknown as AgentCard;
  const client = await new JsonRpcTransportFactory({ fetchImpl }).create(agent.uri, card);
  const relay = {
    getAgentCard: () => Promise.resolve(card),
    getAuthenticatedExtendedAgentCard: (request) => client.getExtendedAgentCard(request),
    sendMessage: (request) => client.sendMessage(request),
    sendMessageStream: (request) => client.sendMessageStream(request),
    resubscribe: (request) => client.resubscribeTask(request),
    getTask: (request) => client.getTask(request),
    listTasks: (request) => client.listTasks(request),
    cancelTask: (request) => client.cancelTask(request),
    createTaskPushNotificationConfig: (request) => client.createTaskPushNotificationConfig(request),
    getTaskPushNotificationConfig: (request) => client.getTaskPushNotificationConfig(request),
    listTaskPushNotificationConfigs: (request) => client.listTaskPushNotificationConfig(request),
    deleteTaskPushNotificationConfig: (request) => client.deleteTaskPushNotificationConfig(request),
  } satisfies A2ARequestHandler;

  try {
    const request = { jsonrpc: '2.0', id: 1, method, params: params && hide(params) };
    const answer = await new LegacyJsonRpcTransportHandler(relay).handle(request, new ServerCallContext());
    const results: Json[] = [];
    for await (const one of Symbol.asyncIterator in answer ? answer : [answer]) {
      const { result, error } = one as { result?: Json; error?: { message: string } };
      if (error) throw new Error(error.message);
      results.push(reveal(result ?? null));
    }
    return results;
  } catch (error) {
    if (!asked) throw misconfigured(`with.parameters: ${(error as Error).message}`);
    // The handler flattens the request's own failure, which is thrown here as it was.
    await asked;
    throw unusableAnswer(method, error);
  }
}
