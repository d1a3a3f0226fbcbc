import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import express from 'express';
import { Hono } from 'hono';
import { getCookie } from 'hono/cookie';
import { onTestFinished } from 'vitest';
import { createHandler, toNodeListener } from '../../src/server/index.ts';

export const PATH = '/admin/ops';
const USERS = { ann: { access: 'full', name: 'ann@shop.test' }, bob: { access: 'read' } };

const userIn = (cookie) => USERS[/user=(\w+)/.exec(cookie ?? '')?.[1]];
const asListener = (fetch) => getRequestListener(fetch, { overrideGlobalObjects: false });

/** Applications with a cookie for a login, and the handler under PATH. Each gives a listener for Node's server. */
export const APPLICATIONS = {
  Express(engine) {
    const handler = createHandler(engine, { path: PATH, authorize: (_, { user }) => user });
    return express()
      .use(express.json(), (request, _, next) => ((request.user = userIn(request.headers.cookie)), next()))
      .use(PATH, toNodeListener(handler));
  },

  Hono(engine) {
    const handler = createHandler(engine, { path: PATH, authorize: (_, context) => USERS[getCookie(context, 'user')] });
    return asListener(new Hono().all(`${PATH}/*`, (context) => handler(context.req.raw, context)).fetch);
  },

  /** As Next.js does, it passes the route's parameters, and takes the last slash off a URL with a redirect. */
  'a route handler'(engine) {
    const handler = createHandler(engine, {
      path: PATH,
      authorize: async ({ headers, url }) => userIn(headers.get('cookie')) ?? Response.redirect(new URL('/login', url)),
    });
    const route = { GET: handler, POST: handler };
    return asListener((request) => {
      if (request.url.endsWith('/')) return Response.redirect(request.url.slice(0, -1), 308);
      if (request.url.endsWith('/login')) return new Response('Sign in to the shop');
      return route[request.method](request, { params: Promise.resolve({}) });
    });
  },
};

/** Resolves with the origin. */
export async function listening(listener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
