import { basename } from 'node:path';
import { defineStep } from 'unwind';
import { explore, formatExploration } from 'unwind/testing';
import { describe, expect, test } from 'vitest';
import { StepRegistry } from '../../../src/steps/registry.ts';
import { lintFile } from '../../../src/verify/lint/index.ts';
import { scratchFolder } from '../../support/folder.ts';
import { FILE_SLIPS, modulesOf, SLIPS } from './slips.ts';
import { call, fileOf, found, gapsOf, undoable } from './support.ts';

const OPTIONS = { input: { items: [{ sku: 'a' }, { sku: 'a' }], dueDates: ['2040-01-01', '2040-02-01'] }, random: 10 };

const write = (bug, ok) => (bug.tasks ? fileOf(bug.tasks(ok)) : scratchFolder(modulesOf(bug, ok)).path('order.ts'));
const lint = (file, steps = {}) =>
  lintFile(file, { steps: file.endsWith('.ts') ? new StepRegistry(steps) : undefined });

async function expectClean(file, steps = undefined) {
  const report = await explore(file, { ...OPTIONS, steps });
  expect([found(report), gapsOf(report), report.unreached], formatExploration(report)).toEqual([[], [], []]);
  expect(await lint(file, steps)).toEqual([]);
}

describe.each(Object.entries({ ...SLIPS, ...FILE_SLIPS }))('%s', (_, bug) => {
  test('the explorer finds it, and replays it from its token', async () => {
    const file = write(bug, false);
    const report = await explore(file, OPTIONS);
    expect(found(report), formatExploration(report)).toEqual(bug.finds);
    const [{ rule, task, token }] = report.findings;
    const again = await explore(file, { ...OPTIONS, faults: 1, replay: token });
    expect(again.findings).toContainEqual(expect.objectContaining({ rule, task }));
  });

  test('lint finds it', async () => {
    const findings = await lint(write(bug, false));
    expect(findings.map(({ rule, file }) => (bug.tasks ? rule : `${rule} ${basename(file)}`))).toEqual(bug.lints);
  });

  test('its correction is clean', () => expectClean(write(bug, true)));
});

test.each([
  ['', ''],
  [', past a point of no return', 'await ship(run, order);'],
])('a charge that succeeded is repeated for the error of a later step%s', async (_, before) => {
  const body = () => `${before}
const buy = async (isFresh) => {
  await run.steps.charge(order, early('refund'));
  await run.steps.verify({ isFresh }, { readOnly: true });
};
try { await buy(false); } catch (error) {
  if (error.type !== 'Stale') throw error;
  await buy(true);
}`;
  const report = await explore(write({ body }), { ...OPTIONS, faults: 1, random: 0 });
  expect(found(report), formatExploration(report)).toEqual(['effect-repeated charge']);
});

test.each([
  [
    'goes on to the next of two equal items after a failure',
    `for (const item of order.items) {
  try { await run.scope(({ steps }) => steps.charge(item, early('refund'))); } catch (error) { run.log.warn('skipped', error); }
}`,
  ],
  [
    'gives up before it has had an effect',
    `if (!(await run.steps.look(order, { readOnly: true })).isLeft) return 'sold out';\nawait ship(run, order);`,
  ],
  [
    'has nothing to ship',
    `const paid = await run.steps.charge(order, early('refund'));
if (paid.isDigital) return 'delivered';
await ship(run, order);`,
  ],
])('a workflow that %s is clean', (_, body) => expectClean(write({ body: () => body })));

test('a correct checkout draws no findings on its bookkeeping', async () => {
  const helpers = () => `export const note = ({ steps }, what) => steps.audit({ what });`;
  const body = () => `
await help.note(run, 'started');
try {
  await run.steps.charge(order, early('refund'));
  await run.steps.markPaid(order, { undo: false });
  await ship(run, order);
} catch (error) {
  await run.steps.markFailed(order);
  throw error;
} finally {
  await run.steps.closeBasket(order);
}
await run.steps.mailReceipt(order);`;
  const names = ['charge', 'refund', 'markPaid', 'ship', 'markFailed', 'closeBasket', 'mailReceipt'];
  const steps = Object.fromEntries(names.map((name) => [name, () => null]));
  await expectClean(write({ helpers, body }), { ...steps, audit: defineStep({ undo: false }, () => null) });
});

describe.each(
  Object.entries({
    code: (hasUndo, final) =>
      write({
        helpers: () =>
          `export const bill = ({ steps }, plan) => steps.charge(plan, ${hasUndo ? "early('refund')" : '{}'});`,
        body: () => `
for (const dueAt of order.dueDates) {
  await run.sleepUntil(dueAt);
  await ${final ? 'run.scope((month) => help.bill(month, order), { final: true })' : 'help.bill(run, order)'};
}`,
      }),
    file: (hasUndo, final) => {
      const month = { ...(final && { final }), do: [hasUndo ? undoable('charge', 'refund') : call('charge')] };
      return fileOf([{ months: { for: { in: '${ .dueDates }' }, do: [{ due: { wait: { days: 30 } } }, { month }] } }]);
    },
  }),
)('a monthly charge in %s', (_, monthly) => {
  test('is not told to take an undo that would refund every month', async () => {
    const file = monthly(false, false);
    for (const findings of [(await explore(file, OPTIONS)).findings, await lint(file)])
      expect([...new Set(findings.map(({ fix }) => fix))]).toEqual([
        expect.stringContaining('each period a final part'),
      ]);
  });

  test('is warned of such an undo', async () => {
    expect(await lint(monthly(true, false))).toMatchObject([{ rule: 'recurring-undo' }]);
  });

  test('is clean once it follows the advice', () => expectClean(monthly(true, true)));
});
