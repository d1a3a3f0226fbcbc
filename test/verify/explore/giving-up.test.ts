import { defineStep } from 'unwind';
import { explore } from 'unwind/testing';
import { expect, test } from 'vitest';
import { StepRegistry } from '../../../src/steps/registry.ts';
import { lintFile } from '../../../src/verify/lint/index.ts';
import { scratchFolder } from '../../support/folder.ts';
import { call, fileOf, undoable } from './support.ts';

const nothing = () => null;
const steps = {
  charge: defineStep({ reconcile: { step: 'findCharge', settle: '1m' }, timeout: { after: '1m' } }, nothing),
  screen: defineStep({ readOnly: true }, nothing),
  mail: defineStep({ undo: false, timeout: { after: '1m' } }, nothing),
  findCharge: nothing,
  refund: nothing,
  ship: nothing,
};

const codeOf = (body) =>
  scratchFolder().write(
    'order.mjs',
    `import { Failure, workflow } from 'unwind/workflow';
const pay = (run) => run.steps.charge({}, { undo: 'refund' });
const ship = (run) => run.steps.ship({}, { commit: true });
const screen = (run) => run.steps.screen({});
async function isRisky(run) { const verdict = await screen(run); return verdict.decision === 'deny'; }
async function passes(run) { const verdict = await screen(run); return verdict.clean; }
const needsParcel = async (run) => (await screen(run)).paper;
const mustStop = async (run) => !(await passes(run));
export const order = workflow(async (run) => {
${body}
});`,
  );

async function rulesOf(file) {
  const linted = await lintFile(file, { steps: new StepRegistry(steps) });
  const { findings } = await explore(file, { steps, faults: 1, random: 0 });
  return [...linted, ...findings].map(({ rule }) => rule);
}

const SCREENED = 'await pay(run); const verdict = await screen(run);';

test.each([
  ['a helper that tests the answer', 'await pay(run); if (await isRisky(run)) return; await ship(run);'],
  ['a helper that passes a flag on', 'await pay(run); if (!(await passes(run))) return; await ship(run);'],
  ['two helpers', 'await pay(run); if (await mustStop(run)) return; await ship(run);'],
  ['one side of ?:', `${SCREENED} return verdict.clean ? ship(run) : { status: 'rejected' };`],
  ['an if with no else', `${SCREENED} if (verdict.approved) await ship(run);`],
  ['an else that only mails', `${SCREENED} if (verdict.ok) await ship(run); else await run.steps.mail({});`],
])('a payment is left standing by %s', async (_, body) => {
  expect(await rulesOf(codeOf(body))).toEqual(['end-with-undos', 'ended-early']);
});

test.each([
  ['an optional part', `${SCREENED} if (verdict.wantsPaper) await ship(run);`],
  ['an else that throws', `${SCREENED} if (verdict.ok) await ship(run); else throw new Failure({ status: 403 });`],
  ['work that is not needed', 'await pay(run); if (!(await needsParcel(run))) return; await ship(run);'],
  ['a good answer of a helper', 'await pay(run); if (await passes(run)) return; await ship(run);'],
  [
    'a lost mail',
    'await pay(run); try { await run.steps.mail({}); } catch { return { sent: 0 }; } return { sent: 1 };',
  ],
  ['a second call of a step that is defined with a reconciler', 'await pay(run).catch(() => pay(run));'],
])('%s is no finding', async (_, body) => {
  expect(await rulesOf(codeOf(body))).toEqual([]);
});

test('a handler of a file may end the run for a lost mail, unless work follows', async () => {
  const tell = { tell: { try: [call('mail')], catch: { do: [{ unsent: { set: { sent: 0 }, then: 'end' } }] } } };
  const paid = [undoable('charge', 'refund'), tell];
  expect(await rulesOf(fileOf([...paid, { sent: { set: { sent: 1 } } }]))).toEqual([]);
  expect(await rulesOf(fileOf([...paid, call('ship', { commit: true })]))).toEqual(['end-with-undos', 'ended-early']);
});

test('a file may call a step again that is defined with a reconciler', async () => {
  const again = { again: { call: 'charge', commit: true } };
  const file = fileOf([{ pay: { try: [call('charge', { undo: [call('refund')] })], catch: { do: [again] } } }]);
  expect(await rulesOf(file)).not.toContain('effect-repeated');
});
