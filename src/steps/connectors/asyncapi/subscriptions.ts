// A subscription is a series of steps, so that the run records each message and can work between them. The
// connection is kept here in the meantime. A step that does not find it, after a restart say, makes a new one.
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { SUBSCRIPTION_ACTIONS } from '../../../core/calls.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { unlessStopped } from '../shared/stopping.ts';
import { Dropped, failureOf } from './failures.ts';
import { Inbox } from './inbox.ts';
import { toMessage } from './message.ts';
import { leave } from './protocols/broker.ts';
import type { Protocol, Subscriber } from './protocols/index.ts';
import type { Route } from './route.ts';

/** How long a connection is kept while the run is busy elsewhere. */
const IDLE_LIMIT = 5 * 60_000;

export const subscriptionSchema = z.object({
  id: z.string(),
  /** Each of them first acknowledges the message that came with `cursor`. */
  action: z.enum(SUBSCRIPTION_ACTIONS),
  wait: z.number().default(0),
  /** From the output of the step before. */
  cursor: z.string().nullable(),
  lastId: z.string().nullable(),
});

type Request = z.infer<typeof subscriptionSchema>;
type Find = () => Promise<{ route: Route; protocol: Protocol }>;

interface Session {
  inbox: Inbox;
  route: Route;
  subscriber?: Subscriber;
  /** The cursor that the last step was given, and the one that it gave with a message. */
  asked: string | null;
  given?: string;
  idle?: NodeJS.Timeout;
  end(): Promise<void>;
}

const sessions = new Map<string, Session>();

async function open({ id, cursor, lastId }: Request, find: Find, step: ConnectorContext, released?: AbortSignal) {
  const { route, protocol } = await find();
  const ended = new AbortController();
  const onRelease = () => void session.end();
  const session: Session = {
    inbox: new Inbox(),
    route,
    asked: cursor,
    async end() {
      if (sessions.get(id) === session) sessions.delete(id);
      clearTimeout(session.idle);
      released?.removeEventListener('abort', onRelease);
      await leave(session.subscriber);
      session.inbox.fail(new Error('the subscription was closed'));
      ended.abort();
    },
  };
  released?.throwIfAborted();
  if (released) setMaxListeners(0, released);
  released?.addEventListener('abort', onRelease);
  try {
    const subscribing = protocol.subscribe(route, { id, lastId, inbox: session.inbox, signal: ended.signal }, step);
    session.subscriber = await unlessStopped(subscribing, step.signal, 'subscribing');
  } catch (error) {
    await session.end();
    throw failureOf(error, route, false);
  }
  sessions.set(id, session);
  return session;
}

/** The connection that the step before used, with that step's message acknowledged now that it is recorded. */
async function resume({ id, cursor }: Request): Promise<Session | undefined> {
  const session = sessions.get(id);
  if (!session) return undefined;
  clearTimeout(session.idle);
  if (cursor === session.given) {
    session.inbox.removeFirst();
    session.asked = cursor;
    session.given = undefined;
  }
  // Any other cursor comes from a worker that has served the run since. Lost messages are for the run to hear of.
  const { isDead, error } = session.inbox;
  if (cursor === session.asked && (!isDead || error instanceof Dropped)) return session;
  await session.end();
  return undefined;
}

async function receive(
  session: Session,
  { wait, cursor, lastId }: Request,
  step: ConnectorContext,
): Promise<JsonObject> {
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), wait);
  try {
    for (;;) {
      const inbound = await unlessStopped(session.inbox.first(over.signal), step.signal, 'the subscription');
      if (!inbound) return { idle: true, cursor };
      if (!inbound.isRedelivered || inbound.id !== lastId)
        return {
          message: toMessage(inbound, session.route, step),
          id: inbound.id ?? null,
          cursor: (session.given = randomUUID()),
        };
      session.inbox.removeFirst();
    }
  } catch (error) {
    await session.end();
    throw failureOf(error, session.route, false);
  } finally {
    clearTimeout(timer);
  }
}

export async function serve(
  request: Request,
  find: Find,
  step: ConnectorContext,
  released?: AbortSignal,
): Promise<JsonObject> {
  let session = await resume(request);
  if (request.action === 'close') {
    await session?.end();
    // A broker lets go of what it keeps for a subscriber in the end, and the task's outcome is settled by now.
    await find()
      .then(({ route, protocol }) => protocol.forget?.(route, request.id, step))
      .catch(() => {});
    return {};
  }
  if (request.action === 'receive') session ??= await open(request, find, step, released);
  if (!session) return {};
  const output = request.action === 'receive' ? await receive(session, request, step) : {};
  session.idle = setTimeout(() => void session.end(), IDLE_LIMIT).unref();
  return output;
}
