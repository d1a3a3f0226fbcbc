import { z } from 'zod';
import { Failure } from '../../../core/failure.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import { withGrace } from '../shared/stopping.ts';
import { buildRequest } from '../http/request.ts';
import { send } from '../http/send.ts';
import { classifyByDefault } from '../http/statuses.ts';
import { messagesIn } from '../shared/rpc-over-http.ts';
import { rpcErrorSchema, rpcFailure, unanswered, unusableAnswer } from '../shared/rpc.ts';
import type { Agent } from './card.ts';

/** A2A's error codes for a refusal, as HTTP statuses: no such task, too late to cancel, or not supported. */
const REFUSALS = {
  [-32001]: 404,
  [-32002]: 409,
  [-32003]: 400,
  [-32004]: 400,
  [-32005]: 415,
  [-32007]: 404,
  [-32008]: 400,
  [-32009]: 400,
};

const STREAMING = ['message/stream', 'tasks/resubscribe', 'SendStreamingMessage', 'SubscribeToTask'];

const errorIn = (message: unknown) => z.object({ error: rpcErrorSchema }).safeParse(message).data?.error;

/** Sends one JSON-RPC request. Returns its result, or every result of a stream. */
export async function ask(
  { uri, authentication, version }: Agent,
  method: string,
  params: JsonObject | undefined,
  step: ConnectorContext,
): Promise<Json[]> {
  const headers = { 'a2a-version': version, ...(STREAMING.includes(method) && { accept: 'text/event-stream' }) };
  const body = { jsonrpc: '2.0', id: 1, method, ...(params && { params }) };
  const request = await buildRequest({ method: 'POST', uri, authentication, headers, body }, step);
  const options = { redirect: true, classify: classifyByDefault, bodyLimit: PAYLOAD_LIMIT, keepsEvents: true };
  const results: Json[] = [];
  let size = 0;

  async function gather(lagging: AbortSignal) {
    const response = await send(request, { ...options, signal: step.signal, mask: step.mask }).catch(
      (thrown: unknown) => {
        // Some agents send their JSON-RPC error with an HTTP error status.
        const error = thrown instanceof Failure && isObject(thrown.data) && errorIn(thrown.data.body);
        if (!error || ![400, 404, 500].includes(thrown.status)) throw thrown;
        // A refusal leaves the outcome unknown only after a redirect, since the first request may have been acted on.
        throw rpcFailure(method, error, REFUSALS, thrown.status !== 500 && thrown.outcomeUnknown !== false);
      },
    );
    for await (const message of messagesIn(response, method, lagging)) {
      const error = errorIn(message);
      // An agent that has sent results has started the work.
      if (error) throw rpcFailure(method, error, REFUSALS, results.length > 0);
      const result = isObject(message) ? message.result : undefined;
      if (result === undefined) throw unusableAnswer(method, 'it is not a JSON-RPC response');
      size += Buffer.byteLength(stringifyJson(result));
      if (size > PAYLOAD_LIMIT) throw unusableAnswer(method, `it is over the limit of ${PAYLOAD_LIMIT} bytes`);
      results.push(result);
      step.heartbeat();
      if (isObject(result) && result.final === true) break;
    }
  }

  await withGrace(step.signal, () => true, gather);
  if (results.length === 0) throw unanswered(method, 'the stream ended first');
  return results;
}
