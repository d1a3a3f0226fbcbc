import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { hang, held, permanent, throttled } from '../../support/steps.ts';
import { failureOf } from './shared.ts';

const child = file(
  `do:
  - book: { call: book, with: '\${ . }', undo: [ unbook: { call: unbook, with: { booking: '\${ . }' } } ] }
  - pay: { call: pay }`,
  { name: 'child' },
);
const running = ({ version = '1.0.0', run = '', more = '' } = {}) =>
  `sub: { run: { workflow: { namespace: tests, name: child, version: ${version}, input: { seat: '\${ .seat }' } }, ${run} }, ${more} }`;
const caught = (task) => `all: { try: [ ${task} ], catch: { do: [ say: { set: '\${ $error }' } ] } }`;

/** `run`, of workflows and of processes. */
export function children(setUp) {
  const family = (tasks, replies) =>
    setUp({
      workflows: [file(`do: [ ${tasks} ]`), child],
      replies: { book: ['b-1'], unbook: [], pay: ['paid'], after: [], ...replies },
    });

  test("a child workflow gets its input, and gives its output as the task's", async () => {
    const { start, calls } = await family(running({ version: 'latest' }));
    expect([await (await start({ seat: 4 })).result(), calls[0].input]).toEqual(['paid', { seat: 4 }]);
  });

  test("a child's failure is caught after it has undone itself", async () => {
    const { start, order } = await family(caught(running()), { pay: [permanent()] });
    expect(await (await start()).result()).toMatchObject({ type: 'Refused', instance: '/do/0/all/try/0/sub' });
    expect(order()).toEqual(['book', 'pay', 'unbook']);
  });

  test('a parent does not take back what its child did in an undo', async () => {
    const boom = 'boom: { raise: { error: { type: Boom, status: 400 } } }';
    const middle = file(`do: [ ${caught(`a: { set: {}, undo: [ ${running()} ] }, ${boom}`)} ]`, { name: 'middle' });
    const parent = file(`do: [ ${running().replace('name: child', 'name: middle')}, ${boom} ]`);
    const { start, order } = await setUp({
      workflows: [parent, middle, child],
      replies: { book: ['b-1'], unbook: [], pay: ['paid'] },
    });
    expect([(await failureOf(await start())).type, order()]).toEqual(['Boom', ['book', 'pay']]);
  });

  test('the views of a parent and its child agree on whose step was undone', async () => {
    const own = 'book: { call: book, output: { as: {} }, undo: [ unbook: { call: unbook } ] }';
    const tasks = `${own}, ${caught(`${running()}, after: { call: after }`)}`;
    const { start, engine } = await family(tasks, { after: [permanent()] });
    const run = await start();
    await run.result();
    const statesIn = ({ invocations }) => invocations.map(({ task, state, child }) => [task, state, child]);
    const parent = await run.show();
    const [{ id, state }] = parent.children;
    expect(statesIn(parent)).toEqual([
      ['/do/0/book', 'done', undefined],
      ['/do/1/all/try/0/sub', 'undone', undefined],
      ['/do/1/all/try/1/after', 'failed', undefined],
      ['/do/0/book/undo/0/unbook', 'done', id],
    ]);
    expect(parent.timeline.filter(({ message }) => message === 'undone')).toMatchObject([{ child: id }]);
    const view = await engine.run(id).show();
    expect([state, view.undoneBy]).toEqual(['undone', { run: run.id, state: 'undone' }]);
    expect(statesIn(view)).toEqual([
      ['/do/0/book', 'undone', undefined],
      ['/do/1/pay', 'done', undefined],
    ]);
  });

  test('a child that completed is undone when its parent fails', async () => {
    const { start, callsOf } = await family(`${running()}, after: { call: after }`, { after: [permanent()] });
    await failureOf(await start());
    expect(callsOf('unbook').map(({ input }) => input)).toEqual([{ booking: 'b-1' }]);
  });

  test('a cancel passes down to the child', async () => {
    const { start, called, order } = await family(running(), { pay: [hang] });
    const run = await start();
    await called('pay');
    await run.cancel();
    expect([(await failureOf(run)).status, order()]).toEqual([499, ['book', 'pay', 'unbook']]);
  });

  test('a child is retried as a new run, in which only what was undone has a new key', async () => {
    const { start, callsOf } = await family(running({ more: 'retry: { delay: 1ms }' }), { pay: [throttled(), 'paid'] });
    expect(await (await start()).result()).toBe('paid');
    expect(['book', 'pay'].map((step) => new Set(callsOf(step).map(({ key }) => key)).size)).toEqual([2, 1]);
  });

  test('a child of another version does nothing, and its error is caught', async () => {
    const { start, calls } = await family(caught(running({ version: '2.0.0' })));
    expect([(await (await start()).result()).detail, calls]).toEqual([
      'the workflow child has the version 1.0.0, but 2.0.0 was asked for',
      [],
    ]);
  });

  test('a child that is not awaited starts once, and outlives a parent that fails', async () => {
    const pay = held();
    const body = `${running({ run: 'await: false' })}, after: { call: after, with: '\${ . }' }`;
    const retried = `all: { try: [ ${body} ], catch: { retry: { delay: 1ms, limit: { attempt: { count: 1 } } } } }`;
    const { start, engine, callsOf } = await family(retried, { pay: [pay], after: [throttled()] });
    const run = await start({ seat: 4 });
    await failureOf(run);
    expect(callsOf('after').map(({ input }) => input)).toEqual([{ seat: 4 }, { seat: 4 }]);
    pay.release('paid');
    const { children: started } = await run.show();
    expect(started).toMatchObject([{ detached: true, pending: false }]);
    expect(await engine.run(started[0].id).result()).toBe('paid');
    expect([callsOf('book').length, callsOf('unbook').length]).toEqual([1, 0]);
  });

  test('a shell command runs, and its failure is caught', async () => {
    const shell = (command) => `{ run: { shell: { command: '${command}', arguments: [ '\${ . }' ] } } }`;
    const tasks = `one: ${shell('printf %s')}, ${caught(`two: ${shell('echo "no $1" >&2; exit 3')}`)}`;
    const { start } = await family(tasks);
    expect((await (await start('luck')).result()).data).toEqual({ code: 3, stderr: 'no luck' });
  });
}
