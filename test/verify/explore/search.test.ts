import { explore, formatExploration } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { ORDER, shop } from './shop.ts';
import { call, early, fileOf, found, gapsOf, search, undoable } from './support.ts';

const read = (name, more) => call(name, { readOnly: true, ...more });
const fork = (...branches) => [{ all: { fork: { branches } } }];
const SAGA = [undoable('charge', 'refund'), undoable('ship', 'recall')];

test('parallel steps finish in every order, each once', async () => {
  const orders = [];
  const fakes = () => {
    const order = [];
    const steps = Object.fromEntries([...'abcd'].map((name) => [name, () => void order.push(name)]));
    return { steps, invariant: () => void orders.push(order.join('')) };
  };
  const { schedules, bound } = await search(fork(...[...'abcd'].map(read)), { faults: 0, random: 0, fakes });
  expect([schedules, new Set(orders).size, bound.departures]).toEqual([24, 24, undefined]);
});

test('a step meets each kind of fault once', async () => {
  // Success; refused, down, lost, silent and crash; and a cancel, after which it succeeds or stops.
  expect((await search([call('only')], { faults: 1, random: 0 })).schedules).toBe(8);
});

test('an attempt that times out may reply late or be abandoned, and neither is a finding where it is undone', async () => {
  const story = async (replay) => (await search(SAGA, { replay })).story;
  expect(await story('silent:ship,late:ship')).toContain('ship has its effect, but replies only after its timeout');
  expect(await story('silent:ship,hangs:ship')).toContain('ship has its effect, but never ends, and is abandoned');
  expect(found(await search(SAGA))).toEqual([]);
});

test('a deadline that is due before an attempt times out stops the attempt', async () => {
  const { story } = await search([{ all: { do: SAGA, timeout: { after: '1m' } } }], { replay: 'silent:charge' });
  expect(story.slice(0, 2)).toEqual(['charge has its effect, but gives no reply', 'a deadline of 1m passes']);
});

test('a search that is stopped claims only what it finished', async () => {
  const { bound, summary } = await search(SAGA, { maxSchedules: 30, random: 0 });
  expect(bound).toMatchObject({ faults: 1, stopped: true });
  expect(summary[0]).toMatch(/^Played 30 schedules: all with up to 1 fault, in every order\. The search stopped/);
  expect((await search(SAGA, { faults: 1, random: 0 })).schedules).toBeLessThan(30);
});

test('where orders are too many, faults are still tried, and the summary gives both bounds', async () => {
  const wide = fork(...[...'abcdef'].map(read));
  const { bound, summary } = await search(wide, { faults: 0, maxSchedules: 200, random: 0 });
  expect(bound).toMatchObject({ faults: 0, departures: 2, stopped: true });
  expect(summary[0]).toContain('up to 2 departures from the usual order');
});

test('random schedules reach beyond the bound, the same for a seed, and are shortened', async () => {
  const late = workflow(async ({ steps }, order) => {
    await steps.reserve(order, early('release'));
    await steps.charge(order, { undo: 'refund' });
  });
  expect(found(await search(late, { faults: 0, random: 0 }))).toEqual([]);
  const report = await search(late, { faults: 0, random: 100, seed: 7 });
  expect(report.findings).toMatchObject([{ rule: 'unknown-outcome', task: 'charge', faults: 2 }]);
  expect(await search(late, { faults: 0, random: 100, seed: 7 })).toEqual(report);
});

test('no step is called unless it is named, and then its policy still counts', async () => {
  const calls = [];
  const steps = Object.fromEntries(
    ['charge', 'refund', 'ship', 'recall'].map((name) => [name, () => void calls.push(name)]),
  );
  await search(SAGA, { steps, faults: 1 });
  expect(calls).toEqual([]);
  await search(SAGA, { steps, faults: 1, call: ['ship'] });
  expect(new Set(calls)).toEqual(new Set(['ship']));
});

test('the summary counts the schedules that the invariant did not see', async () => {
  const { summary, schedules } = await search(SAGA, { input: ORDER, fakes: shop() });
  const [checked, skipped] = summary.at(-1).match(/\d+/g).map(Number);
  expect([checked + skipped, skipped > 0]).toEqual([schedules, true]);
});

test("a child's undos are its parent's, and a finding in it names the child", async () => {
  const workflows = [fileOf([undoable('hold', 'release'), call('notify')])];
  const parent = workflow(async (run, order) => {
    await run.child('saga', order);
    await run.steps.charge(order, early('refund'));
  });
  const { findings } = await explore({ parent }, { workflows, faults: 1, random: 0 });
  expect(new Set(findings.map(({ workflow, task }) => `${workflow} ${task}`))).toEqual(new Set(['saga /do/1/notify']));
  const alone = await explore({ parent }, { faults: 1, random: 0 });
  expect([found(alone), gapsOf(alone)]).toEqual([[], [expect.stringMatching(/^the child "saga" was not looked into/)]]);
});

test('undos outlive continueAsNew, and a business key is answered', async () => {
  const monthly = workflow(async (run, { month }) => {
    await run.steps.charge({ month }, { ...early('refund'), idempotency: { key: month } });
    return month < 3 ? run.continueAsNew({ month: month + 1 }) : month;
  });
  const report = await search(monthly, { input: { month: 1 }, faults: 1 });
  expect([found(report), gapsOf(report)]).toEqual([[], []]);
});

test('a circle with no way out is a finding, and a loop that may end is a gap', async () => {
  const options = { faults: 0, random: 0 };
  const circle = [{ a: { wait: '1s' } }, { b: { wait: '1s', then: 'a' } }];
  expect(found(await search(circle, options))).toEqual(['never-ends b']);
  const loop = await search([circle[0], { b: { ...circle[1].b, if: 'now > 0' } }], options);
  expect([found(loop), gapsOf(loop)[0]]).toEqual([[], expect.stringContaining('cut off')]);
});

test('a workflow that is meant to go on for ever is searched near its start, and the summary says so', async () => {
  const monthly = workflow(async (run) => {
    await run.steps.look(null, { readOnly: true });
    return run.continueAsNew(null);
  });
  const report = await search(monthly, { faults: 1, random: 0, maxSchedules: 250 });
  expect(report.bound).toMatchObject({ faults: 1, stopped: false });
  expect(formatExploration(report)).toMatch(/no findings in what was covered.*only near the start/s);
});

test('ignoring one way to break the invariant does not hide another', async () => {
  const fakes = () => {
    const made = new Set();
    const steps = { mail: () => void made.add('mail'), charge: () => void made.add('charge') };
    return { steps, invariant: ({ status }) => status === 'completed' || made.size === 0 };
  };
  const tasks = [
    { route: { switch: [{ free: { when: '.isFree', then: 'mail' } }] } },
    call('charge'),
    read('look', { then: 'end' }),
    call('mail'),
  ];
  const report = await search(tasks, { inputs: [{ isFree: true }, {}], fakes, ignore: ['mail'], faults: 1 });
  expect(found(report)).toContain('invariant charge');
});

test('a step that does not exist is refused, in code too', async () => {
  const misspelt = workflow(({ steps }) => steps.charge(null, early('refnd')));
  const steps = { charge() {}, refund() {} };
  await expect(search(misspelt, { steps })).rejects.toThrow('there is no step "refnd". Did you mean "refund"?');
  const unasked = workflow(({ steps }) => steps.charge(null, { undo: { step: 'refund', reconcile: 'fnd' } }));
  await expect(search(unasked, { steps, faults: 0, random: 0 })).rejects.toThrow('there is no step "fnd"');
});

test('what is ignored is counted', async () => {
  const report = await search([call('notify')], { ignore: ['effect-left:notify'] });
  expect([found(report), report.ignored]).toEqual([['unknown-outcome notify'], 1]);
});

test('a workflow that differs from one schedule to the next is refused', async () => {
  let runs = 0;
  const fickle = workflow(({ steps }) => steps[`step${runs++}`]());
  await expect(search(fickle)).rejects.toThrow(/went differently the second time/);
});

test.each([
  [{ fault: 3 }, /unknown key "fault". Did you mean "faults"/],
  [{ faults: -1 }, /^faults: /],
  [{ samples: { charge: { paymentId: 1 } } }, /^samples.charge: expected a list/],
  [{ fakes: () => ({ charge() {} }) }, /steps/],
  [{ call: ['ship'] }, /ship is to be called for real, which needs/],
  [{ replay: 'nonsense' }, /is not a token/],
  [{ replay: 'lost:pack' }, /lost:pack never comes up/],
])('%j is refused', (options, message) => expect(search(SAGA, options)).rejects.toThrow(message));
