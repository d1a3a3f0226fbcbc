import { createHash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import type { MiddlewareHandler } from 'hono';
import { EngineError } from '../core/engine-error.ts';
import type { Engine } from '../engine/engine.ts';
import type { ApiContext, ApiEnvironment, Service } from './context.ts';
import { RequestError } from './problems.ts';

export interface Tokens {
  act?: string;
  read?: string;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

const isLoopback = (address: string) =>
  isIP(address) > 0 && LOOPBACK.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4');

/** A variable that is set but empty is refused: it is most likely a token that failed to load. */
export function tokenIn(variable: string): string | undefined {
  const token = process.env[variable]?.trim();
  if (token === undefined || /^[!-~]+$/.test(token)) return token;
  throw new EngineError(
    'invalid',
    `${variable} must be one word of printable ASCII, such as \`openssl rand -hex 32\` gives`,
  );
}

/** Refuses settings that would leave the server more open than they seem to. */
export function checkExposure(address: string, { act, read }: Tokens): void {
  if (act === undefined && !isLoopback(address))
    throw new EngineError('invalid', `other machines could reach ${address}: set UNWIND_TOKEN, or leave --host out`);
  if (read !== undefined && (act === undefined || act === read))
    throw new EngineError(
      'invalid',
      'UNWIND_READ_TOKEN limits nothing unless UNWIND_TOKEN is set too, to another value',
    );
}

const digest = (text: string) => createHash('sha256').update(text).digest();
export const matches = (given: string, token: string | undefined) =>
  token !== undefined && timingSafeEqual(digest(given), digest(token));

/**
 * Without a token, any request from this machine is trusted. That would include requests from any web page open in a
 * browser.
 */
function refuseOtherOrigins({ req }: ApiContext): void {
  const { hostname, origin: own } = new URL(req.url);
  // DNS rebinding: a page's own host name can resolve to loopback, which makes the request same-origin.
  if (hostname !== 'localhost' && !isLoopback(hostname.replace(/^\[|\]$/g, '')))
    throw new RequestError(
      'forbidden',
      `without UNWIND_TOKEN, the server answers only as localhost, and not as ${hostname}`,
    );
  const { origin = own, 'sec-fetch-site': site = 'none' } = req.header();
  if (origin !== own || (site !== 'none' && site !== 'same-origin'))
    throw new RequestError('forbidden', 'a page on another origin cannot use this server');
}

function mayAct(context: ApiContext, tokens: Tokens): boolean {
  if (tokens.act === undefined) return (refuseOtherOrigins(context), true);
  const given = /^Bearer +(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1];
  if (given === undefined) throw new RequestError('unauthorized', 'send the token as Authorization: Bearer TOKEN');
  if (matches(given, tokens.act)) return true;
  if (matches(given, tokens.read)) return false;
  throw new RequestError('unauthorized', 'the token is wrong');
}

export const identifyByToken =
  (tokens: Tokens, engine: Engine, keyless: Engine): Service['identify'] =>
  (context) =>
    mayAct(context, tokens) ? { mayAct: true, engine } : { mayAct: false, engine: keyless };

export const guard =
  ({ identify }: Service): MiddlewareHandler<ApiEnvironment> =>
  async (context, next) => {
    const caller = await identify(context);
    if (!caller.mayAct && !['GET', 'HEAD'].includes(context.req.method))
      throw new RequestError('forbidden', `this ${context.env.grant ? 'login' : 'token'} is read-only`);
    context.set('mayAct', caller.mayAct);
    context.set('engine', caller.engine);
    context.set('name', caller.name);
    return next();
  };
