import { expect, test } from 'vitest';
import { routeOf } from '../../../src/core/route.ts';
import { columns, DAY, NOW, release } from './support.ts';

const selector = { type: 'paid', reads: [['data', 'order']], correlated: true };
export const routeFor = (order) => routeOf(selector, [order]);
export const paid = (order, identity, changes) => ({
  event: { type: 'paid', data: { order } },
  sealed: { identity, stored: `"${identity}"` },
  ...{ isEmitted: false, now: NOW, most: 9, ...changes },
});
const listenFor = (order, now = NOW) => ({ listen: '/hear', routes: [routeFor(order)], now });

export function eventsContract(setUp) {
  test('an event reaches the runs on its route, and wakes those with no owner', async () => {
    const { one, other, store } = await setUp();
    const listening = (order) => ({ effects: [{ kind: 'subscribe', ...listenFor(order) }] });
    const owned = await one.start('owned', listening(1));
    await one.start('released', { ...listening(1), release: release() });
    await one.start('another', listening(2));
    expect((await other.apply('publish', paid(1, 'e1'))).toSorted()).toEqual(['owned', 'released']);
    expect(await store.commands(owned.key, 0)).toMatchObject([{ stored: '"e1"', identity: 'e1', at: NOW }]);
    expect(await store.dueRuns('order', -1, 0, 9)).toMatchObject([{ id: 'released' }]);
    await one.applyFor(owned, 'unsubscribe-others', { listens: [] });
    expect(await other.apply('publish', paid(1, 'e2'))).toEqual(['released']);
  });

  test('a run that has taken an event does not get it again, unless it returns it', async () => {
    const { one, store } = await setUp();
    const run = await one.start('a', { effects: [{ kind: 'subscribe', ...listenFor(1) }] });
    await one.apply('publish', paid(1, 'e'));
    const [{ eventId }] = await store.commands(run.key, 0);
    await one.applyFor(run, 'take-event', { event: eventId });
    expect(await one.apply('publish', paid(1, 'e'))).toEqual([]);
    await one.applyFor(run, 'return-events', { identities: ['e'] });
    expect(await one.apply('publish', paid(1, 'e'))).toEqual(['a']);
  });

  test('an early event waits a day for a run that had started, and for no later run', async () => {
    const { one, store } = await setUp();
    await one.apply('add-selectors', { selectors: [selector] });
    const [before, slow] = [await one.start('before'), await one.start('slow')];
    await one.apply('publish', paid(1, 'e'));
    const after = await one.start('after');
    expect(await one.applyFor(after, 'subscribe', listenFor(1))).toMatchObject({ hasEvents: false });
    expect(await one.applyFor(slow, 'subscribe', listenFor(1, NOW + DAY))).toMatchObject({ hasEvents: false });
    const effects = [{ kind: 'subscribe', ...listenFor(1) }];
    expect(await one.write({ run: before, columns: columns(), release: release(), effects })).toMatchObject({
      effects: [{ hasEvents: true }],
    });
    expect([await store.findRun('before'), await store.commands(before.key, 0)]).toMatchObject([
      { wakeAt: 0 },
      [{ identity: 'e' }],
    ]);
  });

  test('a new selector is backfilled a page at a time, for the runs that had started or been asked for', async () => {
    const { one, other, store } = await setUp();
    const before = await one.start('before');
    for (let order = 1; order <= 101; order++) await one.apply('publish', paid(order, `e${order}`));
    expect(await one.applyFor(before, 'subscribe', listenFor(101))).toEqual({ hasEvents: false, isBackfilling: true });
    const listening = (more) => ({ effects: [{ kind: 'subscribe', ...listenFor(101), ...more }], release: release() });
    const [after, asked] = [
      await one.start('after', listening()),
      await one.start('asked', listening({ triggeredAt: NOW })),
    ];
    for (const length of [100, 1]) {
      expect(await store.agenda([])).toMatchObject({ hasBackfills: true });
      const { backfill, next, events, ...page } = await store.backfillPage();
      expect([page.selector, events.length]).toEqual([selector, length]);
      const routed = events.map(({ id, stored }) => ({ event: id, route: routeFor(Number(stored.slice(2, -1))).key }));
      for (const each of [one, other]) await each.apply('backfill', { backfill, next, routed, now: NOW });
    }
    expect(await store.backfillPage()).toBeUndefined();
    const commands = await Promise.all([before, after, asked].map(({ key }) => store.commands(key, 0)));
    expect(commands).toMatchObject([[{ identity: 'e101' }], [], [{ identity: 'e101' }]]);
    expect(await store.dueRuns('order', -1, 0, 9)).toMatchObject([{ id: 'asked' }]);
    expect(await one.applyFor(before, 'subscribe', listenFor(7))).toEqual({ hasEvents: true, isBackfilling: false });
  });

  test('an event that races with a subscription is delivered once', async () => {
    const { one, other, store } = await setUp();
    await one.apply('add-selectors', { selectors: [selector] });
    for (let order = 0; order < 20; order++) {
      const run = await one.start(`${order}`);
      const race = [
        () => one.applyFor(run, 'subscribe', listenFor(order)),
        () => other.apply('publish', paid(order, `e${order}`)),
      ];
      await Promise.all((order % 2 ? race : race.reverse()).map((write) => write()));
      expect(await store.commands(run.key, 0)).toHaveLength(1);
    }
  });

  test('events are removed when nothing can take them, or after a day', async () => {
    const { one, store } = await setUp();
    await one.apply('add-selectors', { selectors: [selector] });
    await one.apply('publish', paid(1, 'needless'));
    await one.start('a', { run: { definition: 'hash' }, effects: [{ kind: 'subscribe', ...listenFor(3) }] });
    await one.apply('publish', paid(2, 'early'));
    await one.apply('publish', paid(3, 'on its way'));
    const { events, next } = await store.needlessEvents(0, NOW);
    expect([events.length, next]).toEqual([1, undefined]);
    await one.apply('remove-events', { events, now: NOW });
    expect([
      (await store.needlessEvents(0, NOW)).events,
      await store.hasExpiredEvents(NOW),
      await store.hasExpiredEvents(NOW + DAY),
    ]).toEqual([[], false, true]);
    await one.apply('expire-events', { now: NOW + DAY });
    expect(await store.hasExpiredEvents(NOW + DAY)).toBe(false);
    expect(await store.commands((await store.findRun('a')).key, 0)).toMatchObject([{ identity: 'on its way' }]);
  });

  test('the outbox keeps each emitted event once, for one sender, and only while there is a sink', async () => {
    const { one, other, store } = await setUp();
    const emit = (identity) => one.apply('publish', paid(1, identity, { isEmitted: true }));
    await emit('unheard');
    await one.apply('open-sink', { lifecycle: 'run' });
    for (const identity of ['a', 'a', 'b']) await emit(identity);
    await one.apply('publish', paid(1, 'published'));
    await one.apply('add-to-outbox', { identity: 'c', stored: '"c"' });
    const due = await store.dueOutbox(NOW, 9);
    expect(due.map(({ identity }) => identity)).toEqual(['a', 'b', 'c']);
    for (const client of [one, other]) await client.apply('claim-sink');
    expect(await store.sinkOwner()).toBe(one.owner);

    await one.apply('settle-outbox', { sent: [due[0].id, due[2].id], refused: [due[1].id], retryAt: NOW + 1 });
    expect([await store.dueOutbox(NOW, 9), await store.agenda([])]).toMatchObject([
      [],
      { outboxDueAt: NOW + 1, sink: { lifecycle: 'run' } },
    ]);
    await one.close();
    await other.apply('open-sink', { lifecycle: null });
    expect([await store.sinkOwner(), await store.dueOutbox(NOW, 9), (await store.agenda([])).sink]).toEqual([
      undefined,
      [due[1]],
      { lifecycle: null },
    ]);
    await other.apply('discard-sink');
    expect(await store.agenda([])).toMatchObject({ outboxDueAt: Infinity, sink: undefined });
  });
}
