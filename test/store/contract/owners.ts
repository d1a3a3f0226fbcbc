import { expect, test } from 'vitest';
import { Fenced } from '../../../src/store/store.ts';
import { columns, NOW, release, row } from './support.ts';

export function ownersContract(setUp) {
  test('a process joins once, and one that only reads is no owner', async () => {
    const { one, store, connect } = await setUp();
    expect((await one.store.join()).owner).toBe(one.owner);
    expect([await store.isAlive(one.owner), await store.isAlive('nobody')]).toEqual([true, false]);
    expect((await connect({ joins: false })).store.session).toBeUndefined();
  });

  test('closing frees the runs at once', async () => {
    const { one, store } = await setUp();
    const { owner } = one;
    await one.start('a');
    expect(await store.reap()).toBe(false);
    await one.close();
    expect(await store.findRun('a')).toMatchObject({ owner: null, wakeAt: 0 });
    expect(await store.isAlive(owner)).toBe(false);
    await expect.poll(() => store.reap()).toBe(true);
  });

  test("a dead owner's runs are freed, and it can write nothing more", async () => {
    const { one, other, store, kill } = await setUp();
    const [run] = [await one.start('a'), await other.start('b')];
    const commit = one.next([{ run, row: row(1) }]);
    await kill(one.owner);
    await expect.poll(() => store.reap().then(() => store.findRun('a'))).toMatchObject({ owner: null, wakeAt: 0 });
    await expect(one.store.commit(commit)).rejects.toBeInstanceOf(Fenced);
    expect([await store.findRun('a'), await store.findRun('b')]).toMatchObject([
      { lastSeq: 0 },
      { owner: other.owner },
    ]);
  });

  test("another process's write is news", async () => {
    const { one, store } = await setUp();
    await one.start('a', { release: release() });
    await expect.poll(() => store.hasNews()).toBe(false);
    await one.apply('command', { run: 'a', command: '{}' });
    await expect.poll(() => store.hasNews()).toBe(true);
  });

  test('a blocked run is offered again under a new number, and is woken with its workflow', async () => {
    const { one, other, store } = await setUp();
    const block = {
      columns: columns({ attention: 1, errorType: 'urn:unwind:error:bug' }),
      release: release(),
      effects: [{ kind: 'offer' }],
    };
    const { key } = await one.start('a', block);
    await one.start('refused', { columns: columns({ attention: 1, errorType: 'declined' }), release: release() });
    const [first] = await store.offers(0, 9);
    await other.write({ run: { key, epoch: await other.apply('claim', { key, lastSeq: 0 }) }, ...block });
    const { lastOffer } = await store.agenda([]);
    expect(await store.offers(first.number, 9)).toEqual([{ number: lastOffer, id: 'a', owner: other.owner }]);

    await one.apply('wake-blocked', { workflows: ['other'], bugsOnly: false });
    await one.apply('wake-blocked', { workflows: ['order'], bugsOnly: true });
    expect(await store.dueRuns('order', -1, NOW, 9)).toMatchObject([{ id: 'a' }]);
    await one.apply('amend', { key, lastSeq: 0, columns: columns(), wakeAt: null });
    await one.apply('tidy-offers');
    expect(await store.offers(0, 9)).toEqual([]);
  });

  test('queued runs come back in the order that they joined, and the front wakes when an owner goes', async () => {
    const { one, other, store } = await setUp();
    const queue = (id, since, name = 'bank', run = {}) =>
      one.start(id, { run, release: release(), effects: [{ kind: 'queue', places: [{ queue: name, since }] }] });
    const [, { key }] = [await queue('third', 3), await queue('first', 1), await queue('second', 2)];
    await queue('mail', 1, 'post', { workflow: 'mail' });
    expect(await Promise.all(['', 'bank', 'post'].map((name) => store.queueAfter(name)))).toEqual([
      'bank',
      'post',
      undefined,
    ]);
    expect([await store.workflowsInQueue('bank'), (await store.agenda([])).hasQueuedRuns]).toEqual([['order'], true]);
    expect(await store.queuedRuns('bank', 'order', 2)).toEqual(
      [1, 2].map((since) => ({ id: ['first', 'second'][since - 1], workflow: 'order', queue: 'bank', since })),
    );
    expect(await store.queuedRuns('bank', 'order', 9, ['third'])).toMatchObject([{ id: 'third' }]);
    await other.apply('claim', { key, lastSeq: 0 });
    await one.close();
    expect(await store.overdueRuns(NOW)).toEqual([
      { workflow: 'mail', count: 1, first: 'mail' },
      { workflow: 'order', count: 2, first: 'second' },
    ]);
  });

  test('a workflow file stays while a run is pinned to it or a living owner may use it', async () => {
    const { one, other, store } = await setUp();
    for (const hash of ['pinned', 'idle']) await one.apply('add-definition', { hash, stored: '"old"', replaces: [] });
    const [{ copy }] = await store.definitionCopies('pinned');
    await one.apply('add-definition', { hash: 'pinned', stored: Buffer.from('new'), replaces: [copy] });
    await one.start('a', { run: { definition: 'pinned' } });
    expect([await store.newestDefinition(), await store.definitionCopies('pinned')]).toMatchObject([
      'pinned',
      [{ stored: Buffer.from('new') }],
    ]);
    expect([await store.unusedDefinitions(other.owner), await store.unusedDefinitions(one.owner)]).toEqual([
      [],
      ['idle'],
    ]);
    await other.apply('remove-definitions', { hashes: ['idle'] });
    expect(await store.definitionCopies('idle')).toHaveLength(1);
    await one.apply('remove-definitions', { hashes: ['pinned', 'idle'] });
    expect([await store.definitionCopies('idle'), await store.newestDefinition()]).toEqual([[], 'pinned']);
  });
}
