import { expect, test } from 'vitest';
import { Isolation } from '../../../src/hosts/shared/isolation.ts';

function setUp() {
  const stores = [];
  const admitted = [];
  const time = { setTimeout: () => () => {} };
  const isolation = new Isolation(time, () => new Promise((resolve) => stores.push(resolve)));
  const leaves = {};
  const enter = (name, isSuspect) =>
    isolation.enter({ isSuspect, admit: (alone, leave) => (admitted.push([name, alone]), (leaves[name] = leave)) });
  const store = async () => void (await stores.shift()());
  return { isolation, admitted, enter, leaves, store };
}

test.each([true, false])(
  'no attempt follows a suspect until its result is stored (a suspect: %s)',
  async (isSuspect) => {
    const { admitted, enter, leaves, store } = setUp();
    enter('innocent', true);
    enter('killer', isSuspect);
    leaves.innocent();
    expect(admitted).toEqual([['innocent', true]]);
    await store();
    expect(admitted.at(-1)).toEqual(['killer', isSuspect]);
  },
);

test('a suspect waits until the result of an ordinary attempt is stored', async () => {
  const { isolation, admitted, enter, store } = setUp();
  const permit = isolation.tryEnter();
  enter('killer', true);
  permit.release();
  expect(admitted).toEqual([]);
  await store();
  expect(admitted).toEqual([['killer', true]]);
});
