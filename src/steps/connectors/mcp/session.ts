import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { JSONRPCErrorResponse } from '@modelcontextprotocol/sdk/types.js';
import { Failure, standardFailure } from '../../../core/failure.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { unlessStopped, withGrace } from '../shared/stopping.ts';
import { asRuntimeError, rpcErrorSchema, rpcFailure, unusableAnswer } from '../shared/rpc.ts';
import { type McpTransport, loadSdk } from './transport.ts';

interface McpCall {
  protocolVersion: string;
  method: string;
  parameters: JsonObject;
  client: { name: string; version: string };
}

/** MCP's own code, for a resource that does not exist. */
const REFUSALS = { [-32002]: 404 };
/** The SDK's server checks a tool's result once the tool has run, and complains with the code for invalid parameters. */
const ABOUT_THE_RESULT = /Invalid (?:tools\/call|task creation) result|structured content/;
/** No SDK timeout: the attempt's signal sets the time limit. */
const NO_TIMEOUT = 2 ** 31 - 1;

/** A tool that reports an error may have done part of its work, and few tools are safe to call twice. */
function toolFailure(name: Json | undefined, result: JsonObject): Failure {
  const parts = Array.isArray(result.content) ? result.content : [];
  const text = parts.flatMap((part) => (isObject(part) && typeof part.text === 'string' ? [part.text] : [])).join('\n');
  const marks = { title: 'Tool Error', retryable: false, outcomeUnknown: true, data: result };
  return standardFailure('runtime', text || `the tool ${stringifyJson(name)} reported an error`, marks);
}

/** Initializes a session, makes the call in it, and ends it. */
export async function callInSession(link: McpTransport, call: McpCall, step: ConnectorContext): Promise<Json> {
  const [{ Client }, { isJSONRPCErrorResponse, JSONRPCMessageSchema, ResultSchema }] = await loadSdk();
  const { method, parameters, protocolVersion } = call;
  let currentMethod = 'initialize';
  let sent = false;
  let requestId: unknown;
  let hasProgressed = false;
  let fail!: (failure: Failure) => void;
  const failed = new Promise<never>((_, reject) => (fail = reject));

  const transport: Transport = {
    setProtocolVersion: link.setProtocolVersion,
    start: () => Promise.resolve(),
    close: () => Promise.resolve(transport.onclose?.()),
    send(message) {
      const name = 'method' in message ? message.method : undefined;
      if (name === method && 'id' in message) requestId = message.id;
      // The SDK always asks for its latest version.
      const versioned =
        name === 'initialize' && 'params' in message
          ? { ...message, params: { ...message.params, protocolVersion } }
          : message;
      return link.send(versioned, () => (sent ||= name === method));
    },
  };
  function failureFor({ id, error }: JSONRPCErrorResponse) {
    // An error that answers something else, such as a notification, does not say that the call was turned down.
    const hasBegun = id !== requestId || hasProgressed || ABOUT_THE_RESULT.test(error.message);
    return rpcFailure(currentMethod, rpcErrorSchema.parse(error), REFUSALS, hasBegun);
  }
  link.listen((received) => {
    const message = JSONRPCMessageSchema.safeParse(received).data;
    if (!message) fail(unusableAnswer(currentMethod, 'it is not a JSON-RPC message'));
    else if (isJSONRPCErrorResponse(message)) fail(failureFor(message));
    else {
      hasProgressed ||= 'method' in message && message.method === 'notifications/progress';
      transport.onmessage?.(message);
    }
  }, fail);

  const client = new Client(call.client);
  async function ask(signal: AbortSignal) {
    await client.connect(transport, { timeout: NO_TIMEOUT });
    step.signal.throwIfAborted();
    currentMethod = method;
    const _meta = {
      'unwind/idempotency-key': step.idempotencyKey,
      ...(isObject(parameters._meta) && parameters._meta),
    };
    const options = { signal, timeout: NO_TIMEOUT, onprogress: () => step.heartbeat() };
    return (await client.request({ method, params: { ...parameters, _meta } }, ResultSchema, options)) as JsonObject;
  }

  try {
    const result = await withGrace(
      step.signal,
      () => sent,
      (signal) => unlessStopped(Promise.race([failed, ask(signal)]), signal, method, () => sent),
    );
    if (method === 'tools/call' && result.isError === true) throw toolFailure(parameters.name, result);
    return result;
  } catch (error) {
    const failure = error instanceof Failure ? error : unusableAnswer(currentMethod, error);
    throw asRuntimeError(failure, sent && failure.outcomeUnknown);
  } finally {
    await link.close();
    await client.close();
  }
}
