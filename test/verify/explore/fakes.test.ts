import { defineStep } from 'unwind';
import { formatExploration } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { call, found, search } from './support.ts';

const nothing = () => null;
const steps = {
  charge: defineStep({ reconcile: { step: 'findCharge', settle: '1m' }, timeout: { after: '1m' } }, nothing),
  screen: defineStep({ readOnly: true }, nothing),
  mail: defineStep({ undo: false, timeout: { after: '1m' } }, nothing),
  refund: nothing,
  ship: nothing,
};

const order = workflow(async (run) => {
  await run.steps.screen({});
  await run.steps.charge({}, { undo: 'refund' });
  await run.steps.mail({});
  await run.steps.ship({}, { commit: true });
});

test('with no module of steps, fakes that were made by defineStep give the policies', async () => {
  const options = { fakes: () => ({ steps }), faults: 1, random: 0 };
  expect(found(await search(order, options))).toEqual([]);
  await expect(search(order, { ...options, call: ['mail'] })).rejects.toThrow('needs the module of `steps`');
});

test('a broken invariant points to the finding of its schedule, whose story is told once', async () => {
  const state = () => ({ charges: new Set(), parcels: new Set() });
  const fakes = ({ charges, parcels } = state()) => ({
    steps: {
      charge: (_, step) => void charges.add(step.idempotencyKey),
      ship: (_, step) => void parcels.add(step.idempotencyKey),
    },
    invariant: () => charges.size === parcels.size,
  });
  const report = await search([call('charge'), call('ship', { commit: true })], { fakes, faults: 1, random: 0 });
  expect(formatExploration(report)).toMatch(/invariant: .*\n.*same as above.\n.*Correct the [\w-]+ of charge first/);
});

test('a story of two runs shows a sum that equals an amount of the input', async () => {
  const earn = workflow(async (run, { cents }) => {
    const { points } = await run.steps.read({}, { readOnly: true });
    await run.steps.write({ points: points + cents }, { commit: true });
  });
  const fakes = (state = { points: 0 }) => ({
    state,
    steps: { read: () => ({ ...state }), write: (sent) => void Object.assign(state, sent) },
    invariant: () => state.points === 50,
  });
  const { findings } = await search(earn, {
    fakes,
    inputs: [{ cents: 20 }, { cents: 30 }],
    runs: 2,
    faults: 0,
    random: 0,
  });
  expect(findings[0].story).toContain('run 1: write, sent {"points":20}, succeeds');
});
