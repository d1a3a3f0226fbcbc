// A stand-in for your application's login. It believes the name in Basic authentication, and checks no password.

import type { RequestHandler } from 'express';

declare module 'express-serve-static-core' {
  interface Request {
    user: { name: string; isStaff: boolean };
  }
}

export const login: RequestHandler = (request, response, next) => {
  const credentials = Buffer.from(request.headers.authorization?.replace(/^Basic /, '') ?? '', 'base64');
  const [name] = credentials.toString().split(':');
  if (!name) return void response.set('www-authenticate', 'Basic realm="marketplace"').sendStatus(401);
  request.user = { name, isStaff: name === 'support' };
  next();
};
