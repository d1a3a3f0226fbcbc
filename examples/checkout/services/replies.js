export const ok = (body) => ({ status: 200, body });

export const problem = (status, type, title) => ({ status, body: { type, status, title } });

/** In place of a reply: the caller is left to wonder what happened. */
export const DROP_CONNECTION = Symbol('drop the connection');

export function send(response, reply) {
  if (reply === DROP_CONNECTION) return response.destroy();
  const { status, body = {} } = reply;
  const type = status >= 400 ? 'application/problem+json' : 'application/json';
  response.writeHead(status, { 'content-type': type }).end(JSON.stringify(body));
}
