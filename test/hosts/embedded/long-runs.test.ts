import Sqlite from 'better-sqlite3';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { withDatabase } from '../../privacy/support.ts';
import { file, play, setUp } from '../../support/engine.ts';
import { hang, permanent } from '../../support/steps.ts';
import { failureOf, shown } from '../contract/shared.ts';

const PASSES = 900;
const numbers = Array.from({ length: PASSES }, (_, index) => index);
const loop = file(`
timeout: { after: 1h }
do:
  - outer:
      for: { each: row, in: '\${ [range(${PASSES / 30})] }' }
      do:
        - inner:
            for: { each: column, in: '\${ [range(30)] }' }
            do:
              - hold:
                  call: hold
                  with: { n: '\${ $row * 30 + $column }' }
                  undo: [ { free: { call: free, with: { n: '\${ $row * 30 + $column }' } } } ]
  - last: { call: last }`);

function restartsIn(db) {
  const reader = new Sqlite(db, { readonly: true });
  const rows = reader.prepare('SELECT entries FROM journal').pluck().all();
  reader.close();
  return rows.flatMap((text) => JSON.parse(text)).filter((entry) => entry.t === 'start' && entry.state);
}

const hangsOnceAt = (n) => {
  let hung = false;
  return (input, step) => (input.n === n && !hung ? ((hung = true), hang(input, step)) : null);
};
const distinct = (calls) => [...new Map(calls.map((call) => [call.key, call.input.n])).values()];

test('a long run restarts from its state, going forward and going back, and loses nothing over a reopen', async () => {
  const world = await setUp({
    workflows: loop,
    replies: { hold: [hangsOnceAt(PASSES - 20)], free: [hangsOnceAt(20)], last: [permanent(), 'done'] },
  });
  const { id } = await world.start();
  await world.called('hold', PASSES - 19);
  const [deadline] = (await world.engine.run(id).show()).timers;
  expect((await (await world.reopen()).run(id).show()).timers).toEqual([deadline]);
  await world.called('free', PASSES - 20);
  const run = (await world.reopen()).run(id);
  await failureOf(run);

  expect(distinct(world.callsOf('hold'))).toEqual(numbers);
  expect(distinct(world.callsOf('free'))).toEqual(numbers.toReversed());
  expect(world.calls).toHaveLength(2 * PASSES + 3);
  const restarts = restartsIn(world.db);
  expect(restarts.some(({ state }) => state.failing)).toBe(true);
  expect(
    restarts.some(
      ({ state, deadlines }) =>
        state.segments.length > 0 && new Date(deadlines[':timeout']).toISOString() === deadline.until,
    ),
  ).toBe(true);

  await run.redrive();
  expect(await run.result()).toBe('done');
  expect(distinct(world.callsOf('hold'))).toEqual([...numbers, ...numbers]);
});

test('a loop over a list of 100,000 leaves at most 2,000 steps to replay', async () => {
  const { db } = await play(
    file(
      `do: [ { all: { for: { in: '\${ [range(100000)] }' }, while: '$index < 3100', do: [ { one: { call: one } } ] } } ]`,
    ),
    { replies: { one: [] } },
  );
  expect(restartsIn(db)).toHaveLength(2);
});

test('a loop with no step in it lets other runs go on, and can be cancelled', async () => {
  const { start } = await setUp({ workflows: file('do: [ { spin: { set: { a: 1 }, then: spin } } ]') });
  const run = await start();
  await run.cancel();
  expect(await failureOf(run)).toMatchObject({ status: 499 });
});

test('runs beyond the limit leave memory, and come back for an event or a timer', async () => {
  const workflows = file(`
do:
  - hear: { listen: { to: { one: { with: { type: go } } } } }
  - pause: { wait: 200ms }`);
  const { start } = await setUp({ workflows, maxResidentRuns: 5 });
  const runs = await Promise.all(Array.from({ length: 10 }, () => start()));
  await shown(runs[0], { status: 'waiting', owned: false });
  expect((await runs[9].show()).owned).toBe(true);
  await Promise.all(runs.map((run, data) => run.send({ type: 'go', data })));
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(runs.map((_, index) => [index]));
});

test('in a burst, a new run leaves memory with its first commit, unless its wait is short', async () => {
  const workflows = file(`
do:
  - pause: { if: '\${ .isShort }', wait: 900ms }
  - hear: { listen: { to: { one: { with: { type: go } } } } }`);
  const { start, db, engine } = await setUp({ workflows, maxResidentRuns: 2 });
  const runs = await Promise.all(Array.from({ length: 10 }, (_, index) => start({ isShort: index === 9 })));
  const owned = withDatabase(db, (one) => one.prepare('SELECT owner IS NOT NULL FROM runs ORDER BY key').pluck().all());
  expect(owned).toEqual([1, 1, 1, 1, 1, 0, 0, 0, 0, 1]);
  await shown(runs[9], { tasks: [{ name: 'pause' }, { name: 'hear' }] });
  await engine.publish({ type: 'go', data: 1 });
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(runs.map(() => [1]));
});

test('virtual time moves while several steps of a run stand in one line', async () => {
  const dependency = { name: 'bank', rate: { count: 2, per: '1h' } };
  const test = workflow((run) => Promise.all([1, 2, 3, 4, 5].map((n) => run.steps.pay(n, { dependency }))));
  const { attempts } = await play({ test }, { replies: { pay: [] } });
  expect(attempts.map(({ startedAt }) => Math.round((Date.parse(startedAt) - Date.now()) / 3_600_000) + 0)).toEqual([
    0, 0, 1, 1, 2,
  ]);
});

test('a restart that is overdue when undoing begins does not drop the first undo', async () => {
  // No restart can happen inside a fork.
  const text = file(`do:
    - charge: { call: charge, undo: [refund: { call: refund }] }
    - both:
        fork:
          branches:
            - long:
                do:
                  - count: { for: { in: '\${ [range(3100)] }' }, do: [pass: { set: {} }] }
                  - ship: { call: ship }`);
  const { status, order, db } = await play(text, { replies: { charge: [], refund: [], ship: [permanent()] } });
  expect([status, order()]).toEqual(['faulted', ['charge', 'ship', 'refund']]);
  expect(restartsIn(db)).toHaveLength(1);
});
