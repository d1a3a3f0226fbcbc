import { expect, test } from 'vitest';
import { NOW, release } from './support.ts';

const acquire = (name, run, ...ancestors) => ({ action: 'acquire', name, run, ancestors, at: NOW });
const pass = (name, run, ...ancestors) => ({ action: 'pass', name, run, ancestors });
const free = (name, run, from) => ({ action: 'release', name, run, from });

export function locksContract(setUp) {
  async function open() {
    const clients = await setUp();
    return { ...clients, answered: (...changes) => clients.one.apply('change-locks', { changes, now: NOW }) };
  }

  test('a lock goes to the first waiter that is left, as a command that makes it due', async () => {
    const { one, store, answered } = await open();
    const { key } = await one.start('z', { release: release() });
    expect(await answered(...['a', 'gone', 'z', 'b'].map((run) => acquire('k', run)))).toEqual(['a']);
    expect(await store.awaitedHolder('z')).toBe('a');
    expect(await answered(free('k', 'gone'), free('k', 'a'), free('k', 'a'))).toEqual(['z']);
    expect((await store.commands(key, 0)).map(({ stored }) => JSON.parse(stored))).toEqual([
      { kind: 'lock', name: 'k', at: NOW, status: 'granted', sentAt: NOW },
    ]);
    expect([(await store.findRun('z')).wakeAt, await store.awaitedHolder('z')]).toEqual([0, undefined]);
    expect(await answered(acquire('k', 'z'))).toEqual(['z']);
  });

  test('a repeated request keeps its place, and a new one goes to the end', async () => {
    const { answered } = await open();
    await answered(...['a', 'b', 'c', 'd', 'c'].map((run) => acquire('k', run)), { ...acquire('k', 'b'), at: NOW + 1 });
    expect(await answered(free('k', 'a'), free('k', 'c'), free('k', 'd'))).toEqual(['c', 'd', 'b']);
  });

  test('a parent holds a lock once for each child that has passed it on', async () => {
    const { answered } = await open();
    expect(await answered(acquire('k', 'a', 'p'), acquire('k', 'outsider'), acquire('k', 'b', 'p'))).toEqual(['a']);
    expect(await answered(pass('k', 'a', 'p'), free('k', 'a'))).toEqual(['b']);
    expect(await answered(pass('k', 'b', 'p'), free('k', 'b'), free('k', 'p', 'a'))).toEqual([]);
    expect(await answered(free('k', 'p', 'b'))).toEqual(['outsider']);
  });

  test('a cycle over three locks is found when a child passes on the last of them', async () => {
    const { one, store, answered } = await open();
    const { key } = await one.start('r2');
    await answered(acquire('1', 'p'), acquire('2', 'q'), acquire('3', 'r1', 'r'));
    const latest = { ...acquire('1', 'r2', 'r'), at: NOW + 1 };
    expect(await answered(acquire('2', 'p1', 'p'), acquire('3', 'q1', 'q'), latest)).toEqual([]);
    expect(await answered(pass('3', 'r1', 'r'), free('3', 'r1'))).toEqual(['r2']);
    expect(JSON.parse((await store.commands(key, 0))[0].stored)).toMatchObject({ cycle: ['p', 'q', 'r'] });
  });
}
