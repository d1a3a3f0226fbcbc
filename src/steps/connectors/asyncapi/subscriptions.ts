// A subscription is a series of steps, so that the run records each message and can work between them. The
// connection is kept here in the meantime. A step that does not find it, after a restart say, makes a new one.
import { createHash, randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { SUBSCRIPTION_ACTIONS } from '../../../core/calls.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { ConnectorContext, RunLink } from '../../context.ts';
import { unlessStopped } from '../shared/stopping.ts';
import { MessagesDropped, failureOf } from './failures.ts';
import { Forwarder } from './forwarder.ts';
import { MessageBuffer } from './buffer.ts';
import { toMessage } from './message.ts';
import { closeGracefully } from './protocols/broker.ts';
import type { Inbound, Protocol, Subscriber } from './protocols/index.ts';
import type { ChannelRoute } from './route.ts';

/** How long a connection is kept while the run is busy elsewhere. */
const IDLE_LIMIT = 5 * 60_000;
/** How long a step that reconnects waits for a message, before it reports the gap with no message. */
const TIME_TO_REPORT = 1000;

export const subscriptionSchema = z.object({
  id: z.string(),
  /** Every action first acknowledges the message that was returned with `cursor`. */
  action: z.enum(SUBSCRIPTION_ACTIONS),
  wait: z.number().default(0),
  /** From the output of the step before. */
  cursor: z.string().nullable(),
  lastId: z.string().nullable(),
});

type SubscriptionRequest = z.infer<typeof subscriptionSchema>;
type FindRoute = () => Promise<{ route: ChannelRoute; protocol: Protocol }>;
type EngineHooks = { released?: AbortSignal; link?: RunLink };

interface Session {
  buffer: MessageBuffer;
  route: ChannelRoute;
  subscriber?: Subscriber;
  /** Present if the server keeps no messages. */
  forwarder?: Forwarder;
  /** `asked` is the cursor that the last step received. `given` is the cursor that it returned with a message. */
  asked: string | null;
  given?: { cursor: string; number: number };
  idle?: NodeJS.Timeout;
  /**
   * Closes the connection. Unless the subscription is over, buffered messages that the server has not kept are
   * forwarded to the run.
   */
  end(options?: { isOver: boolean }): Promise<void>;
}

const sessions = new Map<string, Session>();

async function open(
  { id, cursor, lastId }: SubscriptionRequest,
  find: FindRoute,
  step: ConnectorContext,
  { released, link }: EngineHooks,
) {
  const { route, protocol } = await find();
  const isReopened = cursor !== null || step.attempt > 1;
  const ended = new AbortController();
  const onRelease = () => {
    const ending = session.end();
    link?.delayClose(ending);
  };
  const session: Session = {
    buffer: new MessageBuffer(),
    route,
    asked: cursor,
    async end({ isOver } = { isOver: false }) {
      if (sessions.get(id) === session) sessions.delete(id);
      clearTimeout(session.idle);
      await session.forwarder?.stop();
      await closeGracefully(session.subscriber);
      session.buffer.fail(new Error('the subscription was closed'));
      ended.abort();
      if (!isOver) await session.forwarder?.send();
      released?.removeEventListener('abort', onRelease);
    },
  };
  released?.throwIfAborted();
  if (released) setMaxListeners(0, released);
  released?.addEventListener('abort', onRelease);
  try {
    const subscribing = protocol.subscribe(
      route,
      { id, lastId, isReopened, buffer: session.buffer, signal: ended.signal },
      step,
    );
    session.subscriber = await unlessStopped(subscribing, step.signal, 'subscribing');
  } catch (error) {
    await session.end();
    throw failureOf(error, route, false);
  }
  const { isLossy, isShared = false } = session.subscriber;
  if (isLossy) {
    const connection = {
      id: randomUUID(),
      since: Date.now(),
      isReopened,
      isShared,
    };
    session.forwarder = new Forwarder({ subscription: id, connection, buffer: session.buffer, route, step, link });
  }
  sessions.set(id, session);
  return session;
}

/** The connection that the step before used, with that step's message acknowledged now that it is recorded. */
async function resume({ id, cursor }: SubscriptionRequest): Promise<Session | undefined> {
  const session = sessions.get(id);
  if (!session) return undefined;
  clearTimeout(session.idle);
  if (cursor === session.given?.cursor) {
    session.buffer.removeThrough(session.given.number);
    session.asked = cursor;
    session.given = undefined;
  }
  // Any other cursor means that another worker has served the run since. A session that dropped messages is kept, so
  // that the run gets the error.
  const { isDead, error } = session.buffer;
  if (cursor === session.asked && (!isDead || error instanceof MessagesDropped)) return session;
  await session.end();
  return undefined;
}

/**
 * A redelivered message with no id may be a new message with the same body, so it is kept and marked as a possible
 * repeat.
 */
function provenanceOf(
  { id: given, body, acknowledge, isRedelivered, isAfterGap }: Inbound,
  lastId: string | null,
): JsonObject {
  const id = given ?? (acknowledge ? createHash('sha256').update(body).digest('hex') : null);
  if (isAfterGap) return { id, doubt: 'gap' };
  return isRedelivered && id === lastId ? { id, doubt: 'repeat' } : { id };
}

function keepOpen(session: Session): void {
  session.idle = setTimeout(() => void session.end(), IDLE_LIMIT).unref();
  session.forwarder?.start();
}

async function receive(
  session: Session,
  { wait, cursor, lastId }: SubscriptionRequest,
  step: ConnectorContext,
): Promise<JsonObject> {
  const { buffer, forwarder } = session;
  await forwarder?.stop();
  const lossy = forwarder && { connection: forwarder.connection };
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), wait);
  try {
    for (;;) {
      const inbound = await unlessStopped(buffer.first(over.signal), step.signal, 'the subscription');
      if (!inbound) return { idle: true, cursor, ...lossy };
      const { number } = inbound;
      if (!inbound.isRedelivered || inbound.id !== lastId) {
        const message = toMessage(inbound, session.route, step);
        session.given = { cursor: randomUUID(), number };
        return {
          message,
          ...provenanceOf(inbound, lastId),
          cursor: session.given.cursor,
          ...(lossy && { ...lossy, number }),
        };
      }
      buffer.removeThrough(number);
    }
  } catch (error) {
    // A step is also stopped for a suspension, or because messages were forwarded. Disconnecting then would lose
    // messages.
    if (forwarder && step.signal.aborted) keepOpen(session);
    else await session.end();
    throw failureOf(error, session.route, false);
  } finally {
    clearTimeout(timer);
    over.abort();
  }
}

export async function runSubscriptionStep(
  request: SubscriptionRequest,
  find: FindRoute,
  step: ConnectorContext,
  engine: EngineHooks,
): Promise<JsonObject> {
  // Only a worker's first reconnection reports a gap early. Otherwise, workers that alternate would do nothing but
  // report gaps.
  const isNewHere = !sessions.has(request.id);
  let session = await resume(request);
  if (request.action === 'close') {
    await session?.end({ isOver: true });
    // Errors are ignored: the broker expires the subscriber's state eventually, and the task's outcome is already
    // decided.
    await find()
      .then(({ route, protocol }) => protocol.forget?.(route, request.id, step))
      .catch(() => {});
    return {};
  }
  if (request.action === 'receive') session ??= await open(request, find, step, engine);
  if (!session) return {};
  const isBrief = isNewHere && session.forwarder?.connection.isReopened === true && request.wait > TIME_TO_REPORT;
  const wait = isBrief ? TIME_TO_REPORT : request.wait;
  const output = request.action === 'receive' ? await receive(session, { ...request, wait }, step) : {};
  keepOpen(session);
  return isBrief && output.idle ? { ...output, early: true } : output;
}
