import { openTestEngine, slow } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../../support/folder.ts';
import { permanent, unavailable } from '../../support/steps.ts';

const DAY = 86_400_000;
const BY_OPERATOR = { as: 'succeeded', output: 'by operator' };
const IN_DOUBT = { status: 'blocked', incidents: [{ kind: 'unknown-outcome' }] };

const fileWith = (tasks) =>
  scratchFolder().write(
    'order.yaml',
    `document: { dsl: '1.0.3', namespace: test, name: order, version: '1.0.0' }
do: [ ship: { call: ship, commit: true }, ${tasks} ]`,
  );

const LANGUAGES = {
  TypeScript: () => ({
    order: workflow(async (run) => {
      await run.steps.ship({}, { commit: true });
      return run.map(['a', 'b'], ({ steps }, seller) => steps.pay(seller, { retry: { delay: '20m' } }));
    }),
  }),
  'a file': () =>
    fileWith(`all: { for: { in: '["a", "b"]', concurrency: 2 },
      do: [ pay: { call: pay, with: '\${ $item }', retry: { delay: 20m } } ] }`),
};

/** Pays two sellers at a bank that forgets a key after a day. `faults` has what each seller's first requests meet. */
async function payOut(workflows, faults) {
  const rows = new Map();
  const ledger = [];
  function pay(seller, { idempotencyKey: key }) {
    if (!(engine.now - rows.get(key)?.since < DAY)) rows.set(key, { since: engine.now });
    const fault = faults[seller]?.shift();
    if (fault === 'refused at once') throw permanent();
    if (fault === 'refused') return slow('1s', permanent());
    if (fault === 'refused for good') return slow('1s', permanent('Refused', { newKey: true }));
    if (fault === 'down') throw unavailable();
    if (!rows.get(key).isPaid) ledger.push(seller);
    rows.get(key).isPaid = true;
    if (fault === 'lost') throw unavailable();
    return 'paid';
  }
  const engine = await openTestEngine({ workflows: [workflows], replies: { ship: null, pay } });
  onTestFinished(() => engine.close());
  const run = await engine.start('order');
  await engine.advance('10s');
  return { engine, run, paid: () => ledger.toSorted().join('') };
}

// A refusal with a new key moves the redrive's cut to before both calls. Without one, the other call is under way there.
describe.each(Object.keys(LANGUAGES).flatMap((one) => ['refused', 'refused for good'].map((how) => [one, how])))(
  'in %s, a payout that was stopped because another was %s',
  (language, how) => {
    const start = (...a) => payOut(LANGUAGES[language](), { a, b: [how] });
    const target = 'unknown-outcome-1';

    test.each([
      ['resolved as succeeded', (run) => run.resolve({ target, ...BY_OPERATOR }), 'by operator'],
      ['retried', (run) => run.retry({ target }), 'paid'],
    ])('keeps its output once it is %s', async (_, repair, output) => {
      const { engine, run, paid } = await start('lost');
      await repair(run);
      await engine.advance('25h');
      await run.retry();
      expect(await run.result()).toEqual([output, 'paid']);
      expect(paid()).toBe('ab');
    });

    test('keeps its output when the other is given one too', async () => {
      const { engine, run } = await start('lost');
      await engine.advance('25h');
      await run.resolve({ target, ...BY_OPERATOR });
      await run.resolve({ as: 'succeeded', output: 'by hand' });
      expect(await run.result()).toEqual(['by operator', 'by hand']);
    });

    test('keeps its output through a fault and a redrive', async () => {
      const { engine, run, paid } = await start('lost');
      await run.resolve({ target: 'past-commit-2' });
      await run.resolve({ target, ...BY_OPERATOR });
      await engine.advance('25h');
      await run.redrive();
      await run.result();
      expect(paid()).toBe('ab');
    });

    test('is not sent past its window once it is resolved with no outcome', async () => {
      const { engine, run, paid } = await start('lost');
      await run.resolve({ target });
      await engine.advance('25h');
      await run.retry();
      expect(await run.show()).toMatchObject(IN_DOUBT);
      expect(paid()).toBe('ab');
    });

    test('is sent past its window once it is resolved as failed', async () => {
      const { engine, run, paid } = await start('down');
      await engine.advance('25h');
      await run.resolve({ target, as: 'failed' });
      await run.retry();
      expect(await run.result()).toEqual(['paid', 'paid']);
      expect(paid()).toBe('ab');
    });
  },
);

test.each(Object.keys(LANGUAGES))('in %s, a blocked payout that is resolved as failed can be retried', async (one) => {
  const a = Array(100).fill('down');
  const { engine, run, paid } = await payOut(LANGUAGES[one](), { a });
  await engine.advance('25h');
  a.length = 0;
  await run.resolve({ as: 'failed' });
  await run.retry();
  await run.result();
  expect(paid()).toBe('ab');
});

test('the doubt of the call that failed the run lasts through a retry that starts before the call', async () => {
  const order = workflow(async ({ steps }) => {
    await steps.ship({}, { commit: true });
    const once = { retry: { limit: { attempt: { count: 0 } } } };
    const [a] = await Promise.allSettled([steps.pay('a', once), steps.pay('b')]);
    if (a.status === 'rejected') throw a.reason;
  });
  const { engine, run, paid } = await payOut({ order }, { a: ['lost'], b: ['refused for good'] });
  await engine.advance('25h');
  await run.retry();
  expect(await run.show()).toMatchObject(IN_DOUBT);
  expect(paid()).toBe('ab');
});

test('a payout whose output failed the run is not sent again past its window', async () => {
  const file = fileWith(`pay: { call: pay, with: '\${ "a" }', output: { as: .id } }`);
  const { engine, run, paid } = await payOut(file, {});
  await engine.advance('25h');
  await run.retry();
  expect(paid()).toBe('a');
  await run.resolve({ output: { id: 1 } });
  expect(await run.result()).toBe(1);
});

test('an output goes to the call that the incident names, when another has failed alike', async () => {
  const { run, paid } = await payOut(LANGUAGES['a file'](), { a: ['refused at once'], b: ['refused at once'] });
  const { incidents, attempts } = await run.show();
  const named = attempts.find(({ idempotencyKey }) => idempotencyKey === incidents[0].idempotencyKey).input;
  await run.resolve(BY_OPERATOR);
  await run.result();
  expect(paid()).toBe(named === 'a' ? 'b' : 'a');
});

test('a refused payout that was given an output is not sent under a new key by a later retry', async () => {
  const order = workflow(async ({ steps }) => {
    await steps.ship({}, { commit: true });
    const results = await Promise.allSettled([steps.pay('a'), steps.pay('b')]);
    for (const { reason } of results.toReversed()) if (reason) throw reason;
    return results.map(({ value }) => value);
  });
  const { run, paid } = await payOut({ order }, { a: ['refused for good'], b: ['refused for good'] });
  await run.resolve(BY_OPERATOR);
  await run.retry();
  expect(await run.result()).toEqual(['paid', 'by operator']);
  expect(paid()).toBe('a');
});

test('a business key keeps its window when its doubt is resolved with no outcome, after the run has faulted', async () => {
  const file = fileWith(`all: { for: { in: '["a", "b"]', concurrency: 2 },
    do: [ pay: { call: pay, with: '\${ $item }', idempotency: { key: $item }, retry: { delay: 20m } } ] }`);
  const { engine, run, paid } = await payOut(file, { a: ['lost'], b: ['refused'] });
  await run.resolve({ target: 'past-commit-2' });
  await run.resolve({ target: 'unknown-outcome-1' });
  await engine.advance('25h');
  await run.redrive();
  expect(paid()).toBe('ab');
  expect(await run.show()).toMatchObject(IN_DOUBT);
});
