import { expect, test } from 'vitest';
import { workflowOf } from '../../dsl/support.ts';
import { startSink } from '../../support/sink.ts';
import { permanent, throttled } from '../../support/steps.ts';
import { BY_ORDER, hear } from './events.ts';
import { failureOf, shown } from './shared.ts';

export const emits = (...types) =>
  workflowOf(types.map((type) => `${type}: { emit: { event: { with: { type: ${type}, data: { n: 1 } } } } }`));

/** Such as `task.started /do/0/a`. */
const told = (events) =>
  events.map(({ type, data }) => `${type.replace(/^io\.serverlessworkflow\.|\.v1$/g, '')} ${data.task ?? ''}`.trim());

export function sink(setUp) {
  test('emitted events reach the sink in order, and published ones do not', async () => {
    const { url, got, offered } = await startSink();
    const world = await setUp({ workflows: emits('a', 'b'), sink: { url, headers: { authorization: 'Bearer t' } } });
    await world.engine.publish({ type: 'outside' });
    const last = await (await world.start()).result();
    expect(await got('b')).toMatchObject([
      { type: 'a', source: '/tests/test/1.0.0', data: { n: 1 } },
      { type: 'b', id: last.id },
    ]);
    expect(offered[0].headers.authorization).toBe('Bearer t');
  });

  test('an event that is emitted again reaches the sink once, though it was first published from outside', async () => {
    const { url, got } = await startSink();
    const emit = (name, id) => `${name}: { emit: { event: { with: { type: ${name}, source: /shop, id: ${id} } } } }`;
    const workflows = workflowOf([emit('first', 'one'), emit('again', 'one'), emit('last', "'${ $workflow.id }'")]);
    const world = await setUp({ workflows, sink: { url } });
    await world.engine.publish({ type: 'first', source: '/shop', id: 'one' });
    await (await world.start({}, { id: 'emits-once' })).result();
    const events = await got('last');
    await (await world.start({}, { id: 'emits-again' })).result();
    await expect.poll(() => events.map(({ id }) => id)).toContain('emits-again');
    expect(events.map(({ id }) => id)).toEqual(['one', 'emits-once', 'emits-again']);
  });

  test('a sink that is down holds no run up, and gets its events from a later engine', async () => {
    const sink = await startSink(() => 503);
    const world = await setUp({ workflows: emits('a', 'b'), sink: { url: sink.url } });
    await (await world.start()).result();
    await world.logged(/the sink at http:\S+\d answered 503/);
    await world.engine.close({ grace: 0 });
    sink.answer = () => 200;
    await world.reopen();
    expect((await sink.got('b')).map(({ type }) => type)).toEqual(['a', 'b']);
    expect(sink.offered[0].event.id).toBe(sink.events[0].id);
  });

  test('an event that the sink refuses does not hold up the next', async () => {
    const sink = await startSink(({ type }) => (type === 'a' ? 400 : 200));
    const world = await setUp({ workflows: emits('a', 'b'), sink: { url: sink.url } });
    await world.start();
    expect(await sink.got('b')).toHaveLength(1);
    await world.logged(/refused an event of the type "a" with 400/);
  });

  test("a run's lifecycle events are the standard's", async () => {
    const sink = await startSink();
    const workflows = workflowOf(`paid: ${hear('paid', BY_ORDER)}`);
    const world = await setUp({ workflows, sink: { url: sink.url, lifecycle: 'workflow' } });
    const run = await world.start({ order: 7 }, { id: `o-${sink.url.split(/\W/).at(-2)}` });
    await sink.got('correlation-started');
    for (const command of ['suspend', 'suspend', 'resume']) await run[command]();
    await run.send({ type: 'paid', data: { order: 7 } });
    const events = await sink.got('workflow.completed');
    const name = `test-${run.id}.tests`;
    const time = expect.stringMatching(/^\d{4}-.*Z$/);
    expect(events.map(({ type, data }) => [type, data])).toEqual(
      [
        ['started', { name, startedAt: time, definition: { name: 'test', namespace: 'tests', version: '1.0.0' } }],
        ['correlation-started', { name, startedAt: time }],
        ['suspended', { name, suspendedAt: time }],
        ['resumed', { name, resumedAt: time }],
        ['correlation-completed', { name, completedAt: time, correlationKeys: { order: 7 } }],
        ['completed', { name, completedAt: time, output: [{ order: 7 }] }],
      ].map(([what, data]) => [`io.serverlessworkflow.workflow.${what}.v1`, data]),
    );
    expect(new Set(events.map(({ id }) => id)).size).toBe(events.length);
  });

  test('tasks that complete, retry and fault have lifecycle events', async () => {
    const sink = await startSink();
    const workflows = workflowOf([
      'skipped: { if: "false", set: { a: 1 } }',
      'a: { call: a, retry: { delay: 1ms } }',
      'b: { call: b }',
    ]);
    const replies = { a: [throttled(), { ok: true }], b: [permanent('Refused')] };
    const world = await setUp({ workflows, replies, sink: { url: sink.url, lifecycle: 'task' } });
    await failureOf(await world.start());
    const events = await sink.got('workflow.faulted');
    expect(told(events)).toEqual([
      'workflow.started',
      ...['created', 'started', 'retried', 'completed'].map((what) => `task.${what} /do/1/a`),
      ...['created', 'started', 'faulted'].map((what) => `task.${what} /do/2/b`),
      'workflow.faulted',
    ]);
    expect(events[4].data.output).toEqual({ ok: true });
    for (const { data } of events.slice(-2)) expect(data.error).toMatchObject({ type: 'Refused', status: 422 });
  });

  test('a task that is suspended, resumed and cancelled has lifecycle events', async () => {
    const sink = await startSink();
    const world = await setUp({ workflows: workflowOf('w: { wait: 1d }'), sink: { url: sink.url, lifecycle: 'task' } });
    const run = await world.start();
    await run.suspend();
    await shown(run, { status: 'suspended' });
    await run.cancel();
    expect(told(await sink.got('workflow.cancelled')).slice(3)).toEqual([
      'workflow.suspended',
      'task.suspended /do/0/w',
      'workflow.resumed',
      'task.resumed /do/0/w',
      'task.cancelled /do/0/w',
      'workflow.cancelled',
    ]);
  });
}
