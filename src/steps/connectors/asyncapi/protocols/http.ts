import { addAbortSignal } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { PAYLOAD_LIMIT } from '../../../../core/payload.ts';
import type { ConnectorContext } from '../../../context.ts';
import { makeCall } from '../../http/call.ts';
import { eventsIn } from '../../http/events.ts';
import { UnusableBody } from '../../http/codings.ts';
import { toHeaderMap, withoutCredentials } from '../../http/headers.ts';
import { methodSchema } from '../../http/input.ts';
import { buildRequest } from '../../http/request.ts';
import { send } from '../../http/send.ts';
import { classifyByDefault } from '../../http/statuses.ts';
import { tooLarge } from '../failures.ts';
import { channelUrl, type Route } from '../route.ts';
import { bindingOf } from './broker.ts';
import type { Protocol, Subscription } from './index.ts';

/** The shortest time from the start of one request to the next. */
const POLL_INTERVAL = 1000;

const bindingSchema = z.object({ method: methodSchema.optional() });

/** A stream of server-sent events gives a message for each, and any other response with a body gives one. */
async function poll(route: Route, subscription: Subscription, step: ConnectorContext): Promise<never> {
  const { inbox, signal, lastId, isReopened } = subscription;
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
    await inbox.awaited(signal);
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
      inbox.put({ body, headers: withoutCredentials(received), contentType: received['content-type'] });
    let isAfterGap = !isFirst && id === undefined;
    for await (const { data, ...fields } of stream ? eventsIn(addAbortSignal(signal, stream)) : []) {
      id = fields.id ?? id;
      inbox.put({
        body: Buffer.from(data),
        headers: { event: fields.event ?? 'message', id: id ?? null },
        id,
        isAfterGap,
      });
      isAfterGap = false;
      await inbox.awaited(signal);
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
      subscription.inbox.fail(error instanceof UnusableBody ? tooLarge() : error),
    );
    return Promise.resolve({ close: () => Promise.resolve() });
  },
};
