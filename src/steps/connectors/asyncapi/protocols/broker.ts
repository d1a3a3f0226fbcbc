// What the protocols with a connection have in common: credentials, stopping, and knowing whether a message went out.
import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import type { ConnectorContext } from '../../../context.ts';
import { type Credentials, withCredentials } from '../../authentication/credentials.ts';
import { unlessStopped, withGrace } from '../../shared/stopping.ts';
import { misconfigured, parseInput } from '../../http/input.ts';
import { failureOf, BrokerRefusal, showRoute } from '../failures.ts';
import type { ChannelRoute } from '../route.ts';
import type { Subscriber } from './index.ts';

const TIME_TO_CLOSE = 1000;

/** For a protocol that has only a login, a token is the password. */
export const loginOf = (credentials?: Credentials) =>
  credentials && (credentials.login ?? { username: 'unwind', password: credentials.token });

export function requireAddress({ address }: ChannelRoute): string {
  if (address === '') throw misconfigured('the channel has no address');
  return address;
}

export const bindingOf = <Binding>(
  schema: z.ZodType<Binding>,
  route: ChannelRoute,
  of: 'channel' | 'operation',
): Binding => parseInput(schema, route.bindings[of], `the ${of}'s bindings`);

export const connectWithCredentials = <Connection>(
  route: ChannelRoute,
  step: ConnectorContext,
  connect: (credentials?: Credentials) => Promise<Connection>,
) =>
  withCredentials(
    route.authentication,
    step,
    connect,
    ({ error }) => error instanceof BrokerRefusal && error.status === 401,
  );

/** Closes gracefully, within a time limit. Errors are ignored, since a failed connection needs no close. */
export async function closeGracefully(connection: Subscriber | undefined): Promise<void> {
  await Promise.race([connection?.close().catch(() => {}), sleep(TIME_TO_CLOSE, undefined, { ref: false })]);
}

/** Runs `act` on a new connection, which aborting `signal` drops. `act` must call `onSent` before it has any effect. */
export async function onConnection<Connection extends Subscriber>(
  route: ChannelRoute,
  step: ConnectorContext,
  connect: (credentials: Credentials | undefined, signal: AbortSignal) => Promise<Connection>,
  act: (connection: Connection, onSent: () => void) => Promise<unknown>,
): Promise<null> {
  const over = new AbortController();
  let connection: Connection | undefined;
  let sent = false;
  const onSent = () => {
    step.signal.throwIfAborted();
    sent = true;
  };
  const work = async () =>
    act(
      (connection = await connectWithCredentials(route, step, (credentials) => connect(credentials, over.signal))),
      onSent,
    );
  try {
    await withGrace(
      step.signal,
      () => sent,
      (signal) => unlessStopped(work(), signal, showRoute(route), () => sent),
    );
    return null;
  } catch (error) {
    throw failureOf(error, route, sent);
  } finally {
    await closeGracefully(connection);
    over.abort();
  }
}
