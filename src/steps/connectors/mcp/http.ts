// MCP's Streamable HTTP transport, without the GET stream for server-initiated messages.
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import type { Endpoint } from '../authentication/policy.ts';
import { toHeaderMap } from '../http/headers.ts';
import { buildRequest } from '../http/request.ts';
import { send } from '../http/send.ts';
import { type Classifier, classifyByDefault } from '../http/statuses.ts';
import { messagesIn } from '../shared/rpc-over-http.ts';
import { unanswered } from '../shared/rpc.ts';
import { type McpTransport, TIME_TO_CLOSE } from './transport.ts';

export function httpTransport(
  { endpoint, headers: given }: { endpoint: Endpoint; headers?: JsonObject | null },
  step: ConnectorContext,
): McpTransport {
  const headers: JsonObject = { accept: 'application/json, text/event-stream', ...toHeaderMap(given ?? {}) };
  const closed = new AbortController();
  // A request that is still on its way when the call has failed must not arrive while the session is being ended.
  const givenUp = new AbortController();
  const notifications: Promise<unknown>[] = [];
  let deliver: (message: Json) => void;

  async function request(method: string, signal: AbortSignal, body?: Json, onSent?: () => void) {
    const built = await buildRequest({ ...endpoint, method, headers, body }, step);
    // MCP gives a server no way to recognise a call of a tool that it has seen. Nothing else has an effect.
    built.repeatable = !isObject(body) || body.method !== 'tools/call';
    // A gateway would answer every request under one key with the first one's response.
    if (built.repeatable) delete built.headers['idempotency-key'];
    // A server that has lost the session answers 404, and the next attempt starts another.
    const classify: Classifier = (status, usual) =>
      status === 404 && headers['mcp-session-id'] ? 'retry' : classifyByDefault(status, usual);
    const options = { redirect: true, bodyLimit: PAYLOAD_LIMIT, keepsEvents: true };
    return send(built, { ...options, classify, onSent, signal, mask: step.mask });
  }

  return {
    listen: (onMessage) => (deliver = onMessage),
    setProtocolVersion: (version) => (headers['mcp-protocol-version'] = version),
    async send(message, onSent) {
      const expectsAnswer = 'method' in message && 'id' in message;
      const { signal } = expectsAnswer ? givenUp : closed;
      const posted = request('POST', signal, message as Json, onSent);
      if (!expectsAnswer) notifications.push(posted);
      const response = await posted;
      if (!expectsAnswer) return void response.stream?.destroy();
      headers['mcp-session-id'] ??= response.headers['mcp-session-id'] ?? null;
      for await (const received of messagesIn(response, message.method, signal)) {
        deliver(received);
        if (isObject(received) && received.id === message.id && received.method === undefined) return;
      }
      throw unanswered(message.method, 'the response ended first');
    },
    async close() {
      givenUp.abort();
      const timer = setTimeout(() => closed.abort(), TIME_TO_CLOSE);
      await Promise.allSettled(notifications);
      // The server ends an idle session by itself, so a failure here changes nothing.
      if (headers['mcp-session-id']) await request('DELETE', closed.signal).catch(() => {});
      clearTimeout(timer);
      closed.abort();
    },
  };
}
