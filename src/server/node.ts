import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { messageOf } from '../core/failure.ts';
import { problemResponse, RequestError } from './problems.ts';

/** In the global registry, since a bundled application on Temporal has two copies of this module. */
const BINDINGS = Symbol.for('unwind.node-bindings');

/** Node's own objects, for a request that came through `listenerFor`. They cost less than web streams and signals. */
export const bindingsOf = (request: Request): HttpBindings | undefined =>
  (request as { [BINDINGS]?: HttpBindings })[BINDINGS];

export function listenerFor<Incoming extends IncomingMessage>(
  handler: (request: Request, incoming: Incoming) => Response | Promise<Response>,
): (incoming: Incoming, outgoing: ServerResponse) => void {
  const listener = getRequestListener(
    (request, bindings) => handler(Object.assign(request, { [BINDINGS]: bindings }), bindings.incoming as Incoming),
    {
      // Steps and the application run in this process, and must find the globals as Node has them.
      overrideGlobalObjects: false,
      errorHandler: (error) => problemResponse(new RequestError('invalid', messageOf(error))),
    },
  );
  return (incoming, outgoing) => {
    // Express takes the path of the mount off `url`.
    incoming.url = (incoming as { originalUrl?: string }).originalUrl ?? incoming.url;
    void listener(incoming, outgoing);
  };
}
