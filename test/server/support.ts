import { text } from 'node:stream/consumers';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { Agent, request } from 'undici';
import { expect, onTestFinished } from 'vitest';
import { serverLogTo } from '../../src/server/log.ts';
import { serve } from '../../src/server/serve.ts';
import { openProject, STEPS } from '../cli/support.ts';
import { saga, sagaReplies } from '../hosts/contract/shared.ts';
import { setUp } from '../support/engine.ts';

export const PATIENCE = { timeout: 90_000, interval: 20 };
export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** A client that sends headers as they are given, `Host` and `Origin` too. */
export function clientOf(url, shared = {}) {
  const dispatcher = new Agent();
  onTestFinished(() => dispatcher.destroy());

  async function send(method, path, body, headers = {}) {
    const isJson = body?.constructor === Object;
    const response = await request(url + path, {
      dispatcher,
      method,
      headers: { ...(isJson && { 'content-type': 'application/json' }), ...shared, ...headers },
      body: isJson ? JSON.stringify(body) : body,
    });
    const raw = await text(response.body);
    const answer = raw && /json/.test(response.headers['content-type']) ? JSON.parse(raw) : raw;
    return { status: response.statusCode, headers: response.headers, body: answer };
  }

  const get = (path, headers) => send('GET', path, undefined, headers);
  const post = (path, body, headers) => send('POST', path, body, headers);
  const read = async (path) => (await get(path)).body;
  return {
    url,
    send,
    get,
    post,
    read,
    start: (id, more = {}, query = '') => post(`/api/runs${query}`, { workflow: 'test', id, ...more }),
    /** Waits until what is at `path` matches. */
    until: (path, expected) => expect.poll(() => read(path), PATIENCE).toMatchObject(expected),
    async follow(id) {
      const response = await fetch(`${url}/api/runs/${id}/live`, { headers: shared });
      return response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    },
  };
}

/** A server in this process, by default of a saga named `test`. */
export async function startServer({ workflows = saga(), replies = {}, ...settings } = {}) {
  const world = await setUp({ workflows, replies: sagaReplies(replies) });
  const server = await serve({
    address: '127.0.0.1',
    port: 0,
    host: 'embedded',
    tokens: {},
    paths: [workflows]
      .flat()
      .flatMap((one, index) => (typeof one === 'string' ? world.folder.path(`${index}.yaml`) : [])),
    steps: Object.keys(world.steps),
    encrypts: false,
    maxRequests: 100,
    maxRunning: 10_000,
    log: serverLogTo((line) => world.lines.push(line)),
    open: async () => ({ engine: world.engine, keyless: world.engine }),
    ...settings,
  });
  onTestFinished(() => server.drain(0));
  return { ...world, ...clientOf(server.url), drain: server.drain };
}

/** A user's folder, in which `serve` starts the built command. */
export function openServedProject(files = {}) {
  const project = openProject(files);
  async function serveIt(flags = ['--workflows', 'order.yaml', '--workflows', 'echo.yaml'], env = {}) {
    const running = project.start(['serve', '--port', '0', ...STEPS, ...flags], env);
    let said = '';
    running.child.stderr.on('data', (more) => (said += more));
    await running.printed(/Serving .* at \S+\n/);
    const [, url] = /Serving .* at (\S+)/.exec(said);
    return { ...running, ...clientOf(url, env.UNWIND_TOKEN && bearer(env.UNWIND_TOKEN)) };
  }
  return { ...project, serve: serveIt };
}

export function expectProblem(response, status, detail = /./) {
  expect(response).toMatchObject({
    status,
    headers: { 'content-type': 'application/problem+json' },
    body: { status, type: expect.stringMatching(/^urn:unwind:api:/), detail: expect.stringMatching(detail) },
  });
}
