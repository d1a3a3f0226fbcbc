import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workflowFile } from '../cli/support.ts';
import { held } from '../support/steps.ts';
import { expectProblem, openServedProject, startServer } from './support.ts';

const answering = (answer) =>
  workflowFile('test', [
    'hear: { listen: { to: { one: { with: { type: go } } } } }',
    `answer: { set: { answer: ${answer} } }`,
  ]);
const go = (server, id) =>
  server.post(`/api/runs/${id}/events`, '', {
    'ce-specversion': '1.0',
    'ce-type': 'go',
    'ce-source': '/test',
    'ce-id': '1',
  });

test('a run outlives a kill and a SIGTERM, and each line of the log says what it is about', async () => {
  const { serve, calls, mend } = openServedProject({ ship: 'waits' });
  const killed = await serve();
  await killed.start('a', { workflow: 'order' });
  await killed.printed(/inside ship/);
  killed.child.kill('SIGKILL');

  const stopped = await serve(['--workflows', 'order.yaml', '--grace', '10ms']);
  await stopped.printed(/inside ship/);
  stopped.child.kill('SIGTERM');
  const { exit, stdout } = await stopped.result;
  expect(exit).toBe(0);
  expect(stdout.trim().split('\n').map(JSON.parse)).toContainEqual({
    time: expect.stringMatching(/^\d{4}-/),
    level: expect.any(String),
    run: 'a',
    workflow: 'order',
    task: '/do/1/ship',
    step: 'ship',
    attempt: 2,
    message: expect.any(String),
  });

  mend('ship');
  await (await serve()).until('/api/runs/a', { status: 'completed' });
  expect(calls()).toEqual(['charge', 'ship', 'ship', 'ship']);
});

test('a drain turns new work away, answers those who wait, and records the attempt in flight', async () => {
  const charge = held();
  const { start, get, called, drain, order, open } = await startServer({ replies: { charge: [charge] } });
  const waiting = start('a', {}, '?wait=5m');
  await called('charge');
  const drained = drain(60_000);
  expect(await waiting).toMatchObject({ status: 201, body: { status: 'running' } });
  for (const response of [await start('b'), await get('/healthz')]) {
    expectProblem(response, 503, /stopping/);
    expect(response.headers['retry-after']).toBe('1');
  }
  charge.release('pay-1');
  await drained;
  expect(order()).toEqual(['reserve', 'charge']);
  await (await open()).run('a').result();
  expect(order()).toEqual(['reserve', 'charge', 'ship']);
});

test('changed files are reloaded, and runs keep the version that they began with', async () => {
  const { serve, write, path } = openServedProject({
    'flows/test.yaml': answering('first'),
    'flows/other.yaml': workflowFile('other', ['a: { call: charge }']),
  });
  const server = await serve(['--workflows', 'flows']);
  await server.start('first');
  write('flows/test.yaml', answering('second'));
  await server.printed(/loaded test from/);
  await server.start('second');

  write('flows/test.yaml', workflowFile('test', ['a: { call: chrage }']));
  write('flows/new.yaml', workflowFile('new', ['a: { call: charge }']));
  write('flows/twin.yaml', workflowFile('other', ['a: { call: ship }']));
  await server.until('/api/workflows', {
    workflows: [{ name: 'other' }, { name: 'test' }, { name: 'new' }],
    problems: [
      expect.stringMatching(/test.yaml:3:\d+.*chrage/),
      expect.stringMatching(/twin.yaml names its workflow other/),
    ],
  });
  await server.start('second too');

  for (const name of ['test', 'other']) rmSync(path(`flows/${name}.yaml`));
  await server.until('/api/workflows', { workflows: [{ name: 'new' }, { name: 'other' }], problems: [] });
  expectProblem(await server.start('late'), 404);
  for (const id of ['first', 'second', 'second too']) {
    const answer = id.split(' ')[0];
    expect((await server.read(`/api/runs/${id}/definition`)).pinned.source.do[1].answer.set).toEqual({ answer });
    await go(server, id);
    await server.until(`/api/runs/${id}/result`, { output: { answer } });
  }
});

test('a promise that a step forgets is logged, without its text where data is encrypted, and ends nothing', async () => {
  const { serve } = openServedProject({
    'steps.mjs': 'export const sloppy = (text) => void Promise.reject(new RangeError(text));',
    'test.yaml': workflowFile('test', ["a: { call: sloppy, with: '${ . }' }"]),
  });
  const server = await serve(['--workflows', 'test.yaml'], {
    UNWIND_KEYS: `a:${Buffer.alloc(32, 1).toString('base64')}`,
  });
  expect((await server.start('a', { input: 'MARKER\n    at MARKER' }, '?wait=30s')).body.status).toBe('completed');
  server.child.kill();
  const { exit, stdout } = await server.result;
  expect([exit, stdout]).toEqual([0, expect.stringMatching(/nothing awaits was rejected: RangeError.*steps.mjs:1/)]);
  expect(stdout).not.toContain('MARKER');
});

test('a port that is taken is named', async () => {
  const { port } = new URL((await startServer()).url);
  const { exit, stderr } = await openServedProject().unwind('serve', '--workflows', 'echo.yaml', '--port', port);
  expect([exit, stderr]).toEqual([2, expect.stringMatching(`port ${port} .* in use`)]);
});
