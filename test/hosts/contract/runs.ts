import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { hang, permanent, throttled } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies, shown } from './shared.ts';

export function runs(setUp) {
  test('a run completes, and shows its tasks and attempts', async () => {
    const { start, order } = await setUp({ workflows: saga(), replies: sagaReplies() });
    const run = await start({ order: 1 });
    expect(await run.result()).toBe('track-1');
    expect(order()).toEqual(['reserve', 'charge', 'ship']);
    expect(await run.show()).toMatchObject({
      status: 'completed',
      input: { order: 1 },
      output: 'track-1',
      tasks: [{ name: 'reserve' }, { name: 'charge' }, { name: 'ship' }],
      attempts: [{ step: 'reserve' }, { step: 'charge', outcome: 'succeeded', output: 'pay-1' }, { step: 'ship' }],
      pending: [],
    });
  });

  test('an id names one run, and another input under it is refused', async () => {
    const { start, callsOf } = await setUp({ workflows: saga(), replies: sagaReplies() });
    const id = crypto.randomUUID();
    const [first, second] = await Promise.all([start({ a: 1, b: 2 }, { id }), start({ b: 2, a: 1 }, { id })]);
    await Promise.all([first.result(), second.result()]);
    expect(await (await start({ a: 1, b: 2 }, { id })).result()).toBe('track-1');
    await expect(start({ a: 2 }, { id })).rejects.toMatchObject({ code: 'conflict' });
    expect(callsOf('charge')).toHaveLength(1);
  });

  test('an unknown run is not found', async () => {
    const { engine } = await setUp();
    for (const use of ['show', 'result', 'cancel'])
      await expect(engine.run('nobody')[use]()).rejects.toMatchObject({ code: 'not-found' });
  });

  test('attempts share a key, which no other step or run has', async () => {
    const replies = sagaReplies({ charge: [throttled(), throttled(), 'pay-1'] });
    const { start, calls, callsOf } = await setUp({ workflows: saga({ charge: 'retry: { delay: 1ms }' }), replies });
    await (await start()).result();
    expect(callsOf('charge').map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
    expect(new Set(callsOf('charge').map(({ key }) => key)).size).toBe(1);
    await (await start()).result();
    expect(new Set(calls.map(({ key }) => key)).size).toBe(6);
  });

  test('a failure keeps its marks, data and causes', async () => {
    const error = permanent('Declined', {
      detail: 'no funds',
      data: { code: 51 },
      cause: throttled({ benign: true, retryAfter: '2s' }),
    });
    const { start } = await setUp({ workflows: saga(), replies: sagaReplies({ reserve: [error] }) });
    expect((await failureOf(await start())).toJSON()).toEqual({ ...error.toJSON(), instance: '/do/0/reserve' });
  });

  test('a step that is being retried shows why, and when it goes next', async () => {
    const retry = 'retry: { delay: 1h, limit: { attempt: { count: 4 } } }';
    const { start } = await setUp({
      workflows: saga({ charge: retry }),
      replies: sagaReplies({ charge: [throttled()] }),
    });
    const { pending } = await shown(await start(), {
      pending: [{ task: '/do/1/charge', attemptLimit: 5, lastError: { type: 'Throttled' } }],
    });
    expect(Date.parse(pending[0].nextAttemptAt) - Date.now()).toBeGreaterThan(3_000_000);
  });

  test('a timer is never early, and outlives its engine', async () => {
    const times = [];
    const note = () => void times.push(Date.now());
    const workflows = file('do: [ { one: { call: one } }, { pause: { wait: 400ms } }, { two: { call: two } } ]');
    const world = await setUp({ workflows, replies: { one: [note], two: [note] } });
    const run = await world.start();
    await shown(run, { attempts: expect.arrayContaining([expect.objectContaining({ outcome: 'succeeded' })]) });
    await (await world.reopen()).run(run.id).result();
    expect(world.order()).toEqual(['one', 'two']);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(400);
  });

  test('an attempt that a closing engine stopped is made again, under its key, and is no failure', async () => {
    const world = await setUp({ workflows: saga(), replies: sagaReplies({ charge: [hang, 'pay-1'] }) });
    const { id } = await world.start();
    await world.called('charge');
    expect(await (await world.reopen()).run(id).result()).toBe('track-1');
    expect(world.order()).toEqual(['reserve', 'charge', 'charge', 'ship']);
    expect(world.callsOf('charge')[1].key).toBe(world.callsOf('charge')[0].key);
  });

  test('a run stays with the definition that it started with', async () => {
    const version = (output) =>
      file(
        `do: [ { hear: { listen: { to: { one: { with: { type: go } } } } } }, { say: { set: { version: ${output} } } } ]`,
      );
    const world = await setUp({ workflows: version(1) });
    const { id } = await world.start();
    const engine = await world.reopen({ workflows: version(2) });
    const runs = [engine.run(id), await world.start()];
    for (const run of runs) await run.send({ type: 'go' });
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([{ version: 1 }, { version: 2 }]);
  });

  test('runs are listed and counted by status', async () => {
    const name = `listed-${crypto.randomUUID()}`;
    const workflows = file('do: [ { work: { call: work } } ]', { name });
    const { start, engine } = await setUp({ workflows, replies: { work: [null, permanent()] } });
    const good = await start();
    await good.result();
    const bad = await start();
    await failureOf(bad);
    await expect
      .poll(() => engine.list({ workflow: name }))
      .toMatchObject([
        { id: bad.id, status: 'faulted' },
        { id: good.id, status: 'completed' },
      ]);
    expect(await engine.count({ workflow: name, status: 'faulted' })).toBe(1);
  });
}
