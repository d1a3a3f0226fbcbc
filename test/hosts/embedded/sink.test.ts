import { expect, test } from 'vitest';
import { workflowOf } from '../../dsl/support.ts';
import { openServedProject } from '../../server/support.ts';
import { setUp } from '../../support/engine.ts';
import { startSink } from '../../support/sink.ts';
import { hear } from '../contract/events.ts';
import { emits, sink } from '../contract/sink.ts';

sink(setUp);

test('an event whose delivery a kill interrupts is sent again by the next server', async () => {
  const sink = await startSink(() => new Promise(() => {}));
  const project = openServedProject({ 'tell.yaml': emits('a') });
  const serve = () => project.serve(['--workflows', 'tell.yaml', '--sink', sink.url], { UNWIND_SINK_TOKEN: 'word' });
  const first = await serve();
  await first.start('r');
  await sink.until(() => sink.offered.length > 0);
  first.child.kill('SIGKILL');
  await first.result;
  sink.answer = () => 200;
  await serve();
  expect(await sink.got('a')).toMatchObject([{ id: sink.offered[0].event.id }]);
  expect(sink.offered[1].headers.authorization).toBe('Bearer word');
});

test('what a process with no sink emits is sent by one of those that have it', async () => {
  const { url, got, offered } = await startSink();
  const workflows = workflowOf([`go: ${hear('go')}`, 'e: { emit: { event: { with: { type: gone } } } }']);
  const world = await setUp({ workflows: [], sink: { url } });
  const second = await world.open({ workflows: [] });
  const plain = await world.open({ workflows, sink: undefined });
  await world.logged(/events are kept for a sink/);
  await plain.start('test');
  await plain.publish({ type: 'go' });
  await got('gone');
  await Promise.all([world.engine.close(), second.close()]);
  expect(offered).toHaveLength(1);
});

test('closing waits for the sink, a refused event is offered to the next engine, and `false` drops it', async () => {
  const sink = await startSink(() => 422);
  const world = await setUp({ workflows: emits('a'), sink: { url: sink.url } });
  await (await world.start()).result();
  await world.engine.close();
  expect(sink.offered).toHaveLength(1);
  await (await world.reopen()).close();
  expect(sink.offered).toHaveLength(2);
  await world.reopen({ sink: false });
  await (await world.start()).result();
  await (await world.reopen()).close();
  expect(sink.offered).toHaveLength(2);
});

test.each([
  [{ url: 'localhost:80' }, 'sink.url: it must begin with http'],
  [{ url: 'http://me:secret@127.0.0.1' }, 'sink.url: credentials go in a header'],
  [{ url: 'http://127.0.0.1', headers: { a: 'b\nc: d' } }, 'sink.headers.a'],
  [{ url: 'http://127.0.0.1', lifecycle: true }, 'sink.lifecycle'],
  ['http://127.0.0.1', 'sink: '],
])('the sink %j is refused', async (sink, message) => {
  await expect(setUp({ sink })).rejects.toThrow(message);
});
