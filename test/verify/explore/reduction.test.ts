import { explore } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { fractionOf } from '../../../src/core/keys.ts';
import { refusal } from './races.ts';

// Each run is a generated list of operations on two cells, and carries one number from each to the next.

const NO_RETRY = { limit: { attempt: { count: 0 } } };
const OPERATIONS = {
  read: (cells, { cell }) => cells[cell],
  write: (cells, { cell, value }) => ((cells[cell] = value + 1), value),
  add: (cells, { cell, value }) => (cells[cell]++, value),
  double: (cells, { cell, value }) => ((cells[cell] *= 2), value),
  swap: (cells, { cell, value }) => cells.splice(cell, 1, value)[0],
};

function generate(seed, runs, length) {
  let draws = 0;
  const pick = (items) => items[Math.floor(fractionOf(`${seed}:${draws++}`) * items.length)];
  const operation = () => ({ name: pick(Object.keys(OPERATIONS)), cell: pick([0, 0, 1]) });
  return Array.from({ length: runs }, (_, value) => ({ value, operations: Array.from({ length }, operation) }));
}

const sagaWith = ({ lock, isShared } = {}) =>
  workflow(lock ? { lock } : {}, async ({ steps }, { value, operations }) => {
    for (const [index, { name, cell }] of operations.entries()) {
      const idempotency = isShared && index === 0 ? { key: 'shared' } : undefined;
      const options = name === 'read' ? { readOnly: true } : { undo: 'clear', idempotency };
      value = await steps[name]({ cell, value }, { ...options, retry: NO_RETRY });
    }
    if (value === 2) throw refusal('Unlucky');
    return value;
  });

/** Every way in which the cells and the runs end. Fakes whose `state` cannot be read are searched in every order. */
async function outcomesOf(saga, inputs, faults, isReduced) {
  const outcomes = new Set();
  const fakes = () => {
    const cells = [1, 3];
    const steps = Object.fromEntries(
      Object.entries(OPERATIONS).map(([name, one]) => [name, (input) => one(cells, input)]),
    );
    steps.clear = ({ input }) => void (cells[input.cell] = 0);
    const invariant = (...endings) =>
      void outcomes.add(`${cells} ${endings.map(({ output, status }) => output ?? status)}`);
    return { steps, invariant, state: isReduced ? { cells } : { cells, unreadable: new WeakMap() } };
  };
  const { schedules, bound, findings } = await explore(
    { saga },
    { runs: inputs.length, inputs, fakes, faults, random: 0 },
  );
  expect([bound.stopped, bound.isUnreduced]).toEqual([false, isReduced ? undefined : true]);
  const found = findings.map(({ rule, task }) => `${rule} ${task}`).sort();
  return { schedules, results: { outcomes: [...outcomes].sort(), found } };
}

/** The outcomes of all interleavings, worked out with no engine and no explorer. */
function* interleavings(cells, runs) {
  if (runs.every(({ operations }) => operations.length === 0)) yield `${cells} ${runs.map(({ value }) => value)}`;
  for (const [index, { value, operations }] of runs.entries()) {
    if (operations.length === 0) continue;
    const [{ name, cell }, ...rest] = operations;
    const after = [...cells];
    yield* interleavings(
      after,
      runs.with(index, { value: OPERATIONS[name](after, { cell, value }), operations: rest }),
    );
  }
}

test.each([1, 2, 3, 4, 5, 6])('with no fault, the outcomes are those of all interleavings (seed %i)', async (seed) => {
  const inputs = seed % 2 ? generate(seed, 2, 4) : generate(seed, 3, 2);
  const saga = workflow(async ({ steps }, { value, operations }) => {
    for (const { name, cell } of operations) value = await steps[name]({ cell, value }, { undo: 'clear' });
    return value;
  });
  const { results } = await outcomesOf(saga, inputs, 0, true);
  expect(results.outcomes).toEqual([...new Set(interleavings([1, 3], inputs))].sort());
});

test.each([
  { seed: 1, runs: 2, length: 2, faults: 1 },
  { seed: 2, runs: 2, length: 2, faults: 1 },
  { seed: 3, runs: 2, length: 1, faults: 2 },
  { seed: 4, runs: 2, length: 2, faults: 1, lock: () => 'all' },
  { seed: 7, runs: 3, length: 1, faults: 0, lock: ({ value }) => value % 2 },
  { seed: 6, runs: 2, length: 2, faults: 0, isShared: true },
])('the reduced search loses no outcome and no finding: %j', async ({ seed, runs, length, faults, ...options }) => {
  const inputs = generate(seed, runs, length);
  const reduced = await outcomesOf(sagaWith(options), inputs, faults, true);
  const whole = await outcomesOf(sagaWith(options), inputs, faults, false);
  expect(reduced.results).toEqual(whole.results);
  expect(reduced.results.outcomes.length).toBeGreaterThan(1);
  expect(reduced.schedules).toBeLessThan(whole.schedules);
});

describe('the order of a queue', () => {
  const saga = workflow(async ({ steps }, id) => {
    for (const name of ['join', 'confirm', 'pay']) await steps[name](id, { undo: false });
  });
  const search = (fakes) => explore({ saga }, { runs: 2, inputs: ['a', 'b'], fakes, faults: 0, random: 0 });

  class PrivateQueue {
    #ids = new Set();
    add = (id) => this.#ids.add(id);
    values = () => this.#ids.values();
  }

  const closedOver = (ids = []) => ({ add: (id) => ids.push(id), first: () => ids[0] });

  class Queue {
    constructor(name) {
      Object.defineProperty(this, name, { value: [] });
    }
    add(id) {
      this[Reflect.ownKeys(this)[0]].push(id);
    }
    first() {
      return this[Reflect.ownKeys(this)[0]][0];
    }
  }

  /**
   * The order is looked at only if run 2 pays first, after both have confirmed. Usually run 1 pays first, so comparing
   * where the usual course ends would not show that the order matters.
   */
  const waitingList = (makeQueue, first) => () => {
    const state = { queue: makeQueue(), confirmed: 0, paid: 0, called: '' };
    const steps = {
      join: (id) => void (state.queue.add ? state.queue.add(id) : (state.queue[id] = true)),
      confirm: () => void state.confirmed++,
      pay(id) {
        if (state.paid++ === 0 && id === 'b' && state.confirmed === 2) state.called = first(state.queue);
      },
    };
    return { state, steps, invariant: () => state.called !== 'b' };
  };

  test.each([
    ['a Set that is spread', () => new Set(), (queue) => [...queue][0], undefined],
    ['a frozen Set', () => Object.freeze(new Set()), (queue) => [...queue][0], undefined],
    ['an object', () => ({}), (queue) => Object.keys(queue)[0], undefined],
    ['a private field', () => new PrivateQueue(), (queue) => queue.values().next().value, true],
    ['a closure', closedOver, (queue) => queue.first(), true],
    ['a field that is not enumerable', () => new Queue('ids'), (queue) => queue.first(), true],
    ['a field under a symbol', () => new Queue(Symbol('ids')), (queue) => queue.first(), true],
  ])('counts in %s', async (_, makeQueue, first, isUnreduced) => {
    const { findings, bound } = await search(waitingList(makeQueue, first));
    expect([findings.some(({ rule }) => rule === 'invariant'), bound.isUnreduced]).toEqual([true, isUnreduced]);
  });

  const joining =
    (invariant, stateOf = (queue) => queue) =>
    () => {
      const queue = new Set();
      const steps = { join: (id) => void queue.add(id), confirm() {}, pay() {} };
      return { state: stateOf(queue), steps, invariant: () => invariant(queue) };
    };

  test('counts once the invariant lists it, and not before', async () => {
    const counted = await search(joining((queue) => queue.size === 2));
    const listed = await search(joining((queue) => [...queue].join() === 'a,b'));
    expect([counted.findings.length, listed.findings.length, listed.bound.isUnreduced]).toEqual([0, 1, undefined]);
    expect(counted.schedules).toBeLessThan(listed.schedules - 1);
  });

  test('has every order played when it turns out to be kept outside `state`', async () => {
    const { findings, bound, summary } = await search(
      joining(
        (queue) => [...queue].join() === 'a,b',
        () => ({}),
      ),
    );
    expect([findings.length, bound.isUnreduced]).toEqual([1, true]);
    expect(summary.join(' ')).toContain('the fakes keep something outside `state`');
  });
});

test('a read that lags tells apart two orders that leave the same state', async () => {
  const saga = workflow(async (run, id) => {
    await run.steps.add(id, { undo: false });
    if (id === 'a') return 'added';
    // The search has caught up with a only if that was added before this sleep.
    await run.sleep('10m');
    const ask = (name) => run.steps[name]('a', { readOnly: true });
    return (await ask('has')) && !(await ask('search')) ? 'missed' : 'agreed';
  });
  const fakes = () => {
    const state = new Set();
    const has = (id) => state.has(id);
    const steps = { add: (id) => void state.add(id), has, search: has };
    return { state, steps, invariant: (_, { output }) => output !== 'missed' };
  };
  const providers = { search: { lag: '10m' } };
  const { findings } = await explore({ saga }, { runs: 2, inputs: ['a', 'b'], fakes, providers, faults: 1, random: 0 });
  expect(findings).toMatchObject([{ rule: 'invariant', token: 'run:2,lags:2.search' }]);
});

test('a state that cannot be read is said to hide a repeated effect', async () => {
  const saga = workflow(({ steps }) => steps.charge({}, { commit: true }));
  const fakes = (charges = 0) => ({ state: { count: () => charges }, steps: { charge: () => void charges++ } });
  const { gaps } = await explore({ saga }, { fakes, faults: 1, random: 0 });
  expect(gaps).toMatchObject([{ message: expect.stringContaining('cannot be read') }]);
});

test("what a reconciler's lag hides does not depend on when another run waits", async () => {
  const saga = workflow(async (run, id) => {
    const reconcile = { step: 'find', settle: '2m', retry: { delay: '1h' } };
    if (id === 'a') return run.steps.charge(id, { retry: NO_RETRY, reconcile });
    await run.steps.look(id, { readOnly: true });
    await run.sleep('1h');
    await run.steps.look(id, { readOnly: true });
  });
  const fakes = () => {
    const state = new Set();
    const find = ({ idempotencyKey }) => ({ happened: state.has(idempotencyKey) });
    return { state, steps: { charge: (_, step) => void state.add(step.idempotencyKey), find, look() {} } };
  };
  const providers = { charge: { delay: '2m' }, find: { lag: '2m' } };
  const options = { runs: 2, inputs: ['a', 'b'], fakes, providers, ignore: ['effect-left'] };
  // The other run sleeps after the last question, before the effect lands, or between the two.
  for (const order of ['', ',run:2@2', ',run:2@3']) {
    const { findings } = await explore({ saga }, { ...options, replay: `delayed:1.charge,lags:1.find${order}` });
    expect(findings).toMatchObject([{ rule: 'wrong-answer' }]);
  }
});
