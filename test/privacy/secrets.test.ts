import { expect, onTestFinished, test, vi } from 'vitest';
import { serve } from '../steps/support.ts';
import { file, play } from '../support/engine.ts';
import { held, permanent, throttled } from '../support/steps.ts';
import { bytesOf } from './support.ts';

const SECRET = 'hunter2 "/+&=';
const secrets = () => SECRET;
const using = (task) => file(`use: { secrets: [token] }\ndo: [work: ${task}]`);
const passing = (more = '') => using(`{ call: work, with: { token: '\${ $secrets.token }' }, ${more} }`);
const traceOf = ({ db, lines }) => bytesOf(db) + JSON.stringify(lines);

test('a step gets the secret, which is masked in all that comes back', async () => {
  const work = [
    ({ token }, step) => (step.heartbeat({ token }), new Error(`bad ${token}`, { cause: new Error(token) })),
    ({ token }) =>
      throttled({
        title: token,
        detail: { token },
        data: { [token]: [encodeURIComponent(token)] },
        cause: permanent(token, { instance: token, undoErrors: [{ type: 'A', status: 1, detail: token }] }),
      }),
    ({ token }) => ({ echo: `Bearer ${token}`, base64: btoa(token) }),
  ];
  const world = await play(passing('retry: {}'), { secrets, replies: { work } });
  expect(world.calls.map(({ input }) => input.token)).toEqual([SECRET, SECRET, SECRET]);
  expect(world.output).toEqual({ echo: 'Bearer [secret]', base64: '[secret]' });
  expect(traceOf(world)).toContain('bad [secret]');
  expect(traceOf(world)).not.toContain('hunter2');
});

test.each([
  ['a bearer token', "authentication: { bearer: { token: '${ $secrets.token }' } } }"],
  ['a password', "authentication: { basic: { username: jane, password: '${ $secrets.token }' } } }"],
  ['a computed header', `}, headers: { authorization: '\${ "Key " + ("id:" + $secrets.token | @base64) }' }`],
])('%s that a service echoes is masked', async (_, how) => {
  let credential;
  const url = await serve(({ headers }, response) => {
    credential = headers.authorization.replace(/^\w+ /, '');
    response.writeHead(401).end(`unknown: ${credential}`);
  });
  const world = await play(using(`{ call: http, with: { method: get, endpoint: { uri: '${url}', ${how} } }`), {
    secrets,
  });
  expect(world.error.detail).toBe('unknown: [secret]');
  expect(traceOf(world)).not.toContain(credential);
});

test('step.secret reads the environment, and masks a value that was saved with a newline', async () => {
  vi.stubEnv('UNWIND_SECRET_API_KEY', 'hunter2\n');
  onTestFinished(() => void vi.unstubAllEnvs());
  const work = [async (_, step) => `got ${(await step.secret('api-key')).trim()}`];
  expect((await play(file('do: [work: { call: work }]'), { replies: { work } })).output).toBe('got [secret]');
});

test.each([
  ['is not set', undefined, /set UNWIND_SECRET_TOKEN/, 1],
  ['is null', () => null, /has no value/, 1],
  ['is not text', () => Buffer.from(SECRET), /as text/, 1],
  ['cannot be fetched', () => Promise.reject(new Error('the vault is sealed')), /sealed/, 2],
  ['never comes', held(), /took over/, 2],
])('where a secret %s, the step is not called and nothing is in doubt', async (_, secrets, detail, made) => {
  const options = 'timeout: { attempt: 50ms }, retry: { limit: { attempt: { count: 1 } } }';
  const { error, calls, attempts, needsAttention } = await play(passing(options), { secrets, replies: { work: [] } });
  expect(error.detail).toMatch(detail);
  expect([calls.length, attempts.length, needsAttention]).toEqual([0, made, false]);
});

test('a secret that comes after its attempt has timed out does not start the step', async () => {
  const slow = held();
  const { calls, run } = await play(passing('timeout: { attempt: 10ms }'), { secrets: slow, replies: { work: [] } });
  slow.release(SECRET);
  await run.show();
  await new Promise(setImmediate);
  expect(calls).toEqual([]);
});

test('the text around a secret is not masked with it', async () => {
  const task = `{ call: work, with: '\${ { url: ("/pay?key=" + ($secrets.token | @uri)), name: "Jane", plain: ("key " + $secrets.token) } }' }`;
  const { output } = await play(using(task), { secrets, replies: { work: [(input) => input] } });
  expect(output).toEqual({ url: '/pay?key=[secret]', name: 'Jane', plain: 'key [secret]' });
});

test.each([
  ['across the cut in a long error', 400, 'text/plain', 4090, 'content'],
  ['in a raw output', 200, 'text/plain', 1, 'raw'],
  ['in a binary body', 200, 'application/octet-stream', 2, 'content'],
])('a secret that is echoed %s is masked', async (_, status, type, padding, output) => {
  const url = await serve((_, response) =>
    response.writeHead(status, { 'content-type': type }).end(`${'.'.repeat(padding)}hunter2é.`),
  );
  const task = `{ call: http, with: { method: get, endpoint: '${url}', output: ${output} } }`;
  const world = await play(using(task), { secrets: () => 'hunter2é' });
  expect(world.error?.detail ?? atob(world.output)).toMatch(/^\.+\[secre/);
  expect(traceOf(world)).not.toContain('hunter');
});
