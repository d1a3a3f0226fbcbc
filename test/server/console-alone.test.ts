import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { openEngine } from '../../src/index.ts';
import { openProject } from '../cli/support.ts';
import { shown } from '../hosts/contract/shared.ts';
import { file } from '../support/engine.ts';
import { clientOf, expectProblem } from './support.ts';

test('without workflows, serve shows and commands the runs of others, and takes none', async () => {
  const project = openProject({
    'test.yaml': file(`
do:
  - charge: { call: charge, undo: [ { refund: { call: refund } } ] }
  - hear: { listen: { to: { one: { with: { type: paid } } } } }
  - ship: { call: ship }`),
  });
  expect(await project.unwind('serve', '--port', '0')).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining('unwind.db'),
  });
  expect(existsSync(project.path('unwind.db'))).toBe(false);

  const steps = { charge() {}, refund() {}, ship() {} };
  async function openWorker() {
    const engine = await openEngine({ db: project.path('unwind.db'), workflows: [project.path('test.yaml')], steps });
    onTestFinished(() => engine.close());
    return engine;
  }
  const first = await openWorker();
  for (const id of ['a', 'b']) await shown(await first.start('test', {}, { id }), { status: 'waiting' });
  await first.close();

  const server = project.start(['serve', '--port', '0']);
  let said = '';
  server.child.stderr.on('data', (more) => (said += more));
  await server.printed(/Serving the console at \S+\n/);
  const api = clientOf(/ at (\S+)/.exec(said)[1]);
  expect((await api.read('/api/runs')).runs).toHaveLength(2);
  expectProblem(await api.start('c'), 404, /no workflow/);
  const event = { specversion: '1.0', id: '1', source: 'bank', type: 'paid' };
  const sent = await api.post('/api/runs/a/events', event, { 'content-type': 'application/cloudevents+json' });
  expect([sent.status, (await api.post('/api/runs/b/cancel')).status]).toEqual([202, 202]);
  for (const [id, step] of [
    ['a', 'ship'],
    ['b', 'refund'],
  ])
    await api.until(`/api/runs/${id}`, { owned: false, pending: [{ step, attempt: 0 }] });

  await openWorker();
  await api.until('/api/runs/a', { status: 'completed' });
  await api.until('/api/runs/b', { status: 'cancelled' });
});
