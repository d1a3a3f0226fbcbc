import { expect, test } from 'vitest';
import { columns, NOW, release } from './support.ts';

export function tagsContract(setUp) {
  const tag = (terms, stored = '{}') => ({ kind: 'tag', stored, terms, isFirst: true });

  test('runs are found by terms and times, in the order of their starts, a page at a time', async () => {
    const { one, store } = await setUp();
    const add = (id, startedAt, terms, status = 'completed') =>
      one.start(id, { run: { startedAt }, columns: columns({ status }), effects: terms && [tag(terms)] });
    await add('a', NOW + 1, ['k1', 'k2']);
    // Processes commit out of order, so a later key may have an earlier start.
    await add('b', NOW, ['k1'], 'waiting');
    await add('c', NOW + 2, ['k1', 'k2'], 'waiting');
    await add('d', NOW + 2, ['k3', 'k4']);
    await add('e', NOW + 2, ['k2']);
    await add('f', NOW + 3);
    for (const [query, ids] of [
      [{ terms: [['k1']] }, 'cab'],
      [{ terms: [['k1', 'k2']] }, 'ca'],
      [{ terms: [['k1', 'k3']] }, ''],
      [{ terms: [['k1']], status: 'waiting' }, 'cb'],
      [{ terms: [['k2']], status: 'waiting', workflow: 'order' }, 'c'],
      [{ terms: [['k1']], needsAttention: true }, ''],
      [
        {
          terms: [
            ['k1', 'k2'],
            ['k3', 'k4'],
          ],
        },
        'dca',
      ],
      [{ terms: [['k2']], since: NOW + 2 }, 'ec'],
      [{ terms: [['k1']], until: NOW + 2 }, 'ab'],
      [{ since: NOW + 1, until: NOW + 3 }, 'edca'],
      [{ until: NOW + 9, status: 'waiting' }, 'cb'],
    ]) {
      const paged = [];
      for (let page; (page = await store.listRuns({ ...query, before: paged.at(-1) }, 1)).length > 0;)
        paged.push(page[0].id);
      const listed = (await store.listRuns(query, 9)).map(({ id }) => id);
      expect([listed.join(''), paged.join(''), await store.countRuns(query)]).toEqual([ids, ids, ids.length]);
    }
  });

  test('tags are replaced as a whole, and go with their run', async () => {
    const { one, store } = await setUp();
    const run = await one.start('a', { effects: [tag(['k1', 'k2'], Buffer.from('sealed'))] });
    expect([Buffer.from((await store.findRun('a')).tags).toString(), await store.hasUnkeyedTerms()]).toEqual([
      'sealed',
      false,
    ]);

    await one.applyFor(run, 'tag', { stored: null, terms: [] });
    expect([(await store.findRun('a')).tags, await store.countRuns({ terms: [['k1']] })]).toEqual([null, 0]);

    await one.applyFor(run, 'tag', { stored: '{"a":"b"}', terms: ['c1'] });
    expect(await store.listRuns({ terms: [['c1']] }, 9)).toMatchObject([{ id: 'a', tags: '{"a":"b"}' }]);
    expect(await store.hasUnkeyedTerms()).toBe(true);

    await one.write({ run, columns: columns({ status: 'completed' }), release: release() });
    expect(await one.apply('remove-runs', { families: [[run.key]], endedBy: NOW })).toBe(1);
    expect(await store.hasUnkeyedTerms()).toBe(false);
  });
}
