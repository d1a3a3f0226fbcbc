import { expect, test } from 'vitest';
import { applyKeyChange, noKeyUsers } from '../../src/core/key-users.ts';

/** Applies changes such as `a join`, each twice as after a crash, and gives the last verdict. */
function after(changes) {
  const users = noKeyUsers();
  let verdict;
  for (const [user, action] of changes.split(', ').map((change) => change.split(' '))) {
    const apply = () => applyKeyChange(users, 0, { name: 'key', user, action, at: 1 }).verdict;
    verdict = apply();
    expect(apply()).toBe(verdict);
  }
  return [verdict, users.isClosed ?? false];
}

test.each([
  ['a join, a hold, a release', 'granted', true],
  ['a join, b join, a hold, b hold, a release', 'shared', false],
  ['a join, b join, a hold, b hold, a release, b release', 'granted', true],
  ['a join, a keep, b join, b hold, b release', 'shared', false],
  ['a join, b join, a hold, a release, b hold', 'spent', true],
  ['a join, b join, a release', 'wait', false],
  ['a join, b join, a release, b release, a release', 'spent', true],
  ['a join, b join, a release, b refuse, a release', 'granted', true],
  ['a join, a refuse, b join', 'spent', true],
  ['a join, a leave, b join', 'granted', false],
  ['a join, b join, b refuse', 'shared', false],
  ['a join, a hold, a join, a refuse', 'shared', false],
])('after %s, the verdict is %s', (changes, verdict, isClosed) => {
  expect(after(changes)).toEqual([verdict, isClosed]);
});

test('a call that was turned away starts the window for later calls, once there are two', () => {
  const users = noKeyUsers();
  const apply = (user, action, at, more) => applyKeyChange(users, 0, { name: 'key', user, action, at, ...more });
  apply('a', 'join', 1);
  apply('a', 'leave', 3, { turnedAwayAt: 2 });
  expect([apply('b', 'join', 50), apply('b', 'join', 50)]).toMatchObject(Array(2).fill({ since: 50, turnedAwayAt: 2 }));
  expect(apply('c', 'join', 60)).toMatchObject({ since: 2 });
});
