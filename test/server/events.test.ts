import { CloudEvent, HTTP } from 'cloudevents';
import { expect, test } from 'vitest';
import { unwind } from '../support/command.ts';
import { file } from '../support/engine.ts';
import { expectProblem, startServer } from './support.ts';

const HEARS_TWO = file(`
do:
  - first: { listen: { to: { one: { with: { type: paid } } }, read: envelope }, export: { as: '\${ { first: .[0] } }' } }
  - second: { listen: { to: { one: { with: { type: paid } } }, read: envelope } }
  - both: { set: '\${ { heard: [$context.first, .[0]] } }' }`);

const binary = (id, more) => ({
  'ce-specversion': '1.0',
  'ce-type': 'paid',
  'ce-source': '/bank',
  'ce-id': id,
  ...more,
});
const STRUCTURED = { 'content-type': 'application/cloudevents+json' };

async function listening() {
  const server = await startServer({ workflows: HEARS_TWO });
  await server.start('a');
  return { ...server, heard: async () => (await server.read('/api/runs/a/result?wait=30s')).output.heard };
}

test("the SDK's events arrive in either mode, addressed either way, and a repeat is dropped", async () => {
  const { post, heard } = await listening();
  const event = (id, more) => new CloudEvent({ type: 'paid', source: '/bank', id, data: { cents: 5 }, ...more });
  const first = HTTP.binary(event('1', { tenant: 'north' }));
  const second = HTTP.structured(event('2', { unwindrun: 'a' }));
  for (const [path, { body, headers }] of [
    ['/api/runs/a/events', first],
    ['/api/runs/a/events', first],
    ['/api/events', second],
  ])
    expect((await post(path, body, headers)).status).toBe(202);
  expect(await heard()).toMatchObject([
    { id: '1', tenant: 'north', data: { cents: 5 } },
    { id: '2', data: { cents: 5 } },
  ]);
});

test('in binary mode, headers are decoded, text stays text and bytes become base64', async () => {
  const { post, heard } = await listening();
  await post(
    '/api/events',
    '"é"',
    binary('1', { 'content-type': 'text/plain', 'ce-subject': 'caf%C3%A9 100%', 'ce-unwindrun': 'a' }),
  );
  await post('/api/runs/a/events', Buffer.from([0, 255]), binary('2', { 'content-type': 'application/octet-stream' }));
  expect(await heard()).toMatchObject([{ subject: 'café 100%', data: '"é"' }, { data_base64: 'AP8=' }]);
});

test('an event that names no run is published, here and by `send` without --to', async () => {
  const { post, heard, url } = await listening();
  expect((await post('/api/events', { cents: 5 }, binary('1'))).status).toBe(202);
  const { stderr } = await unwind(['send', '--server', url, '--type', 'paid', '--data', '6']);
  expect(stderr).toBe('Published.\n');
  expect(await heard()).toMatchObject([{ data: { cents: 5 } }, { data: 6 }]);
});

test('what is not one whole event, or has no run to go to, is refused', async () => {
  const { post } = await listening();
  const send = (body, headers) => post('/api/runs/a/events', body, headers);
  expectProblem(await send({ type: 'paid' }), 415, /CloudEvent/);
  expectProblem(await send('[]', { 'content-type': 'application/cloudevents-batch+json' }), 415);
  expectProblem(
    await send({ specversion: '1.0', type: 'paid', source: '/bank' }, STRUCTURED),
    400,
    /\bid must be given/,
  );
  expectProblem(await send('null', STRUCTURED), 400);
  expectProblem(await send({}, binary('1', { 'ce-specversion': '0.3' })), 400, /specversion/);
  expectProblem(await send({}, binary('1', { 'ce-subject': '%C0%A0' })), 400, /UTF-8/);
  expectProblem(await post('/api/runs/b/events', {}, binary('1')), 404);
});
