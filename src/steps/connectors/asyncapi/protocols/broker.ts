// What the protocols with a connection have in common: credentials, stopping, and knowing whether a message went out.
import { setTimeout as sleep } from 'node:timers/promises';
import type { z } from 'zod';
import type { ConnectorContext } from '../../../context.ts';
import { type Credentials, withCredentials } from '../../authentication/credentials.ts';
import { withGrace } from '../../http/grace.ts';
import { misconfigured, parseInput } from '../../http/input.ts';
import { unlessStopped } from '../../shared/stopping.ts';
import { failureOf, Refused, showRoute } from '../failures.ts';
import type { Route } from '../route.ts';
import type { Subscriber } from './index.ts';

const TIME_TO_LEAVE = 1000;

/** For a protocol that has only a login, a token is the password. */
export const loginOf = (credentials?: Credentials) =>
  credentials && (credentials.login ?? { username: 'unwind', password: credentials.token });

export function requireAddress({ address }: Route): string {
  if (address === '') throw misconfigured('the channel has no address');
  return address;
}

export const bindingOf = <Binding>(schema: z.ZodType<Binding>, route: Route, of: 'channel' | 'operation'): Binding =>
  parseInput(schema, route.bindings[of], `the ${of}'s bindings`);

export const signIn = <Connection>(
  route: Route,
  step: ConnectorContext,
  connect: (credentials?: Credentials) => Promise<Connection>,
) =>
  withCredentials(route.authentication, step, connect, ({ error }) => error instanceof Refused && error.status === 401);

/** A connection that has failed cannot be closed in good order, and need not be. */
export async function leave(connection: Subscriber | undefined): Promise<void> {
  await Promise.race([connection?.close().catch(() => {}), sleep(TIME_TO_LEAVE, undefined, { ref: false })]);
}

/** Does one thing on a connection of its own, which `signal` drops. `act` calls `onSent` before it has an effect. */
export async function onConnection<Connection extends Subscriber>(
  route: Route,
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
    act((connection = await signIn(route, step, (credentials) => connect(credentials, over.signal))), onSent);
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
    await leave(connection);
    over.abort();
  }
}
