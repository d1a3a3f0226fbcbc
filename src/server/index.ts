import '../steps/package-files.ts';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Engine } from '../engine/engine.ts';
import { mount } from './mount.ts';
import { listenerFor } from './node.ts';

/** What the application's login allows. */
export interface Grant {
  /** `read` cannot start, repair, signal or query a run, and sees no encrypted data. */
  access: 'read' | 'full';
  /** The operator's name, for the notes of repairs. */
  name?: string;
}

type Verdict = Grant | Response | false | null | undefined;

export interface HandlerOptions<Context extends unknown[] = []> {
  /** Where it is mounted, as in the URLs of its requests: `/ops/unwind`, or `/` for a whole site. */
  path: string;
  /**
   * The application's login, called for every request with the handler's own arguments. It returns a grant, or a
   * Response such as a redirect to the login page. Nothing, or `false`, gives 403.
   */
  authorize: (request: Request, ...context: Context) => Verdict | Promise<Verdict>;
  /** As `--max-requests` of `unwind serve` (500). */
  maxRequests?: number;
  /** As `--max-running` of `unwind serve` (5,000). */
  maxRunning?: number;
  /** As `--max-unfinished` of `unwind serve` (none). */
  maxUnfinished?: number;
}

/**
 * The console, the HTTP API and the metrics of an engine, as a fetch handler. It works until the engine is closed.
 *
 * ```ts
 * const handler = createHandler(engine, {
 *   path: '/ops',
 *   async authorize(request) {
 *     const user = await userOf(request);
 *     return user?.isStaff && { access: 'full', name: user.email };
 *   },
 * });
 * app.all('/ops/*', (context) => handler(context.req.raw));
 * ```
 */
export function createHandler<Context extends unknown[] = []>(
  engine: Engine,
  options: HandlerOptions<Context>,
): (request: Request, ...context: Context) => Promise<Response> {
  return mount(engine, options);
}

/**
 * A fetch handler for Express, Connect or `node:http`. `authorize` gets Node's request, with its `user` or `session`, as
 * its second argument.
 *
 * ```ts
 * app.use('/ops', toNodeListener(handler));
 * ```
 */
export function toNodeListener<Incoming extends IncomingMessage = IncomingMessage>(
  handler: (request: Request, incoming: Incoming) => Response | Promise<Response>,
): (incoming: Incoming, outgoing: ServerResponse) => void {
  return listenerFor(handler);
}
