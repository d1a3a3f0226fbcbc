import { addAbortSignal } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { PAYLOAD_LIMIT } from '../../../../core/payload.ts';
import type { ConnectorContext } from '../../../context.ts';
import { makeCall } from '../../http/index.ts';
import { eventsIn } from '../../http/events.ts';
import { UnusableBody } from '../../http/codings.ts';
import { toHeaderMap, withoutCredentials } from '../../http/headers.ts';
import { methodSchema } from '../../http/input.ts';
import { buildRequest } from '../../http/request.ts';
import { send } from '../../http/send.ts';
import { classifyByDefault } from '../../http/statuses.ts';
import { tooLarge } from '../failures.ts';
import { channelUrl, type ChannelRoute } from '../route.ts';
import { bindingOf } from './broker.ts';
import type { Protocol, SubscribeOptions } from './index.ts';

/** The shortest time from the start of one request to the next. */
const POLL_INTERVAL = 1000;

const bindingSchema = z.object({ method: methodSchema.optional() });

/** A stream of server-sent events gives a message for each, and any other response with a body gives one. */
async function poll(route: ChannelRoute, subscription: SubscribeOptions, step: ConnectorContext): Promise<never> {
  const { buffer, signal, lastId, isReopened } = subscription;
  const { method = 'GET' } = bindingOf(bindingSchema, route, 'operation');
  const options = {
    signal,
    mask: step.mask,
    redirect: true,
    classify: classifyByDefault,
    bodyLimit: PAYLOAD_LIMIT,
    keepsEvents: true,
  };
  for (let id = lastId ?? undefined, isFirst = !isReopened; ; isFirst = false) {
    await buffer.awaited(signal);
    const startedAt = performance.now();
    const headers = { accept: 'text/event-stream, application/json, */*;q=0.8', 'last-event-id': id ?? null };
    const request = await buildRequest(
      { method, uri: channelUrl(route).href, authentication: route.authentication, headers },
      step,
    );
    // Each poll is a new request, not a retry of the first.
    delete request.headers['idempotency-key'];
    const { stream, body, headers: received } = await send(request, options);
    if (body.length > 0)
      buffer.put({ body, headers: withoutCredentials(received), contentType: received['content-type'] });
    let isAfterGap = !isFirst && id === undefined;
    for await (const { data, ...fields } of stream ? eventsIn(addAbortSignal(signal, stream)) : []) {
      id = fields.id ?? id;
      buffer.put({
        body: Buffer.from(data),
        headers: { event: fields.event ?? 'message', id: id ?? null },
        id,
        isAfterGap,
      });
      isAfterGap = false;
      await buffer.awaited(signal);
    }
    await sleep(Math.max(0, startedAt + POLL_INTERVAL - performance.now()), undefined, { signal });
  }
}

export const protocol: Protocol = {
  async publish(route, { payload, headers: given }, step) {
    const { method = 'POST' } = bindingOf(bindingSchema, route, 'operation');
    const headers = { 'content-type': route.contentType, ...toHeaderMap(given) };
    const parts = { method, uri: channelUrl(route).href, authentication: route.authentication, headers, body: payload };
    return makeCall(await buildRequest(parts, step), {}, step);
  },

  subscribe(route, subscription, step) {
    poll(route, subscription, step).catch((error: unknown) =>
      subscription.buffer.fail(error instanceof UnusableBody ? tooLarge() : error),
    );
    return Promise.resolve({ close: () => Promise.resolve() });
  },
};
