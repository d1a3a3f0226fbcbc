import { expect, test } from 'vitest';
import { paid, routeFor } from './events.ts';
import { NOW } from './support.ts';

const source = { file: '/app/order.yaml', machine: 'one', companions: [] };
const schedule = (changes) => ({ workflow: 'order', timing: {}, routes: [], source, now: NOW, ...changes });

export function schedulesContract(setUp) {
  test('a schedule keeps its next time until its times change, and moves on once', async () => {
    const { one, other, store } = await setUp();
    const set = (every, now) => one.apply('set-schedule', schedule({ timing: { every }, now }));
    expect(await set(1000, NOW)).toEqual({ nextAt: NOW + 1000 });
    expect(await set(1000, NOW + 5000)).toMatchObject({ before: { nextAt: NOW + 1000 }, nextAt: NOW + 1000 });
    expect(await set(500, NOW)).toMatchObject({ nextAt: NOW + 500 });
    const advance = (client) =>
      client.apply('advance-schedule', { workflow: 'order', from: NOW + 500, to: NOW + 1000 });
    expect((await Promise.all([one, other].map(advance))).toSorted()).toEqual([false, true]);
    await Promise.all([one, other].map((client) => client.apply('count-pass', { workflow: 'order', passes: 0 })));
    expect(await store.schedules()).toEqual([
      { workflow: 'order', timing: { every: 500 }, source, nextAt: NOW + 1000, passes: 1 },
    ]);
    expect((await store.agenda(['order'])).schedulesDueAt).toEqual(new Map([['order', NOW + 1000]]));
  });

  test('a time is either admitted or skipped, and the last admitted outlasts a new declaration', async () => {
    const { one, other, store } = await setUp();
    const set = () => one.apply('set-schedule', schedule({ timing: { every: 1000, overlap: 'skip' } }));
    const admit = (at) => one.apply('admit-time', { workflow: 'order', at });
    const advance = (from, skips) =>
      other.apply('advance-schedule', { workflow: 'order', from, to: from + 1000, skips });
    await set();
    expect([await advance(NOW + 1000, true), await admit(NOW + 1000)]).toEqual([true, false]);
    expect([await admit(NOW + 2000), await advance(NOW + 2000, true)]).toEqual([true, false]);
    expect(await advance(NOW + 2000, false)).toBe(true);
    await set();
    expect(await store.schedule('order')).toMatchObject({ nextAt: NOW + 3000, lastAt: NOW + 2000, source });
  });

  test('a schedule is stopped only if it still has the source that was read', async () => {
    const { one, store } = await setUp();
    await one.apply('set-schedule', schedule({ timing: { every: 1000 } }));
    const stop = (file) => one.apply('stop-schedule', { workflow: 'order', source: { ...source, file } });
    expect([await stop('/old.yaml'), await stop(source.file)]).toEqual([false, true]);
    expect(await store.schedule('order')).toEqual({ workflow: 'order', timing: {}, nextAt: null, passes: 0 });
  });

  test('each event triggers a schedule once, and one process consumes it', async () => {
    const { one, other, store } = await setUp();
    await one.apply('set-schedule', schedule({ routes: [routeFor(1)] }));
    for (const [order, identity] of [
      [1, 'a'],
      [1, 'a'],
      [2, 'b'],
      [1, 'c'],
    ])
      await one.apply('publish', paid(order, identity));
    const triggers = await store.triggers('order', 0, 9);
    expect(triggers).toMatchObject([{ identity: 'a', stored: '"a"', at: NOW }, { identity: 'c' }]);
    expect((await store.agenda(['order', 'mail'])).triggered).toEqual(new Set(['order']));

    const snapshotOf = ({ id }) => ({ workflow: 'order', events: [id], groups: [{ hash: 'h', rows: [] }] });
    const groups = ['h', 'h/1', 'h0'].map((key) => ({ key, stored: '[]' }));
    const consume = (client) =>
      client.apply('consume-triggers', { snapshot: snapshotOf(triggers[0]), groups, now: NOW });
    expect((await Promise.all([one, other].map(consume))).toSorted()).toEqual([false, true]);
    expect([await store.triggers('order', 0, 9), await store.correlationGroup('order', 'h')]).toEqual([
      [triggers[1]],
      groups.slice(0, 2),
    ]);
    const stale = snapshotOf(triggers[1]);
    const fresh = { ...stale, groups: [{ hash: 'h', rows: groups.slice(0, 2) }] };
    expect([await store.isCurrent(stale), await store.isCurrent(fresh)]).toEqual([false, true]);
  });
}
