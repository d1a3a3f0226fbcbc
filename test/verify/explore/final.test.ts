import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { call, early, found, search, undoable } from './support.ts';

const inCode = (final, mail) =>
  workflow(async (run) => {
    await run.scope((run) => run.steps.pay({}, early('reverse')), { final });
    await run.steps.mail({}, mail);
    await run.steps.ship({}, early('recall'));
  });

test('an effect that stays is no finding if its part is final or it has `undo: false`', async () => {
  expect(found(await search(inCode(true, { undo: false })))).toEqual([]);
  expect(found(await search(inCode(true, {})))).toContain('effect-left mail');
  const part = { part: { final: true, do: [undoable('pay', 'reverse')] } };
  expect(found(await search([part, call('mail', { undo: false }), undoable('ship', 'recall')]))).toEqual([]);
});

test('an effect with no undo is a finding if its final part can fail after it', async () => {
  const part = { part: { final: true, do: [call('pay'), undoable('ship', 'recall')] } };
  expect(found(await search([part]))).toContain('effect-left pay');
});
