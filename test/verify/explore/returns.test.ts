import { explore } from 'unwind/testing';
import { expect, test } from 'vitest';
import { scratchFolder } from '../../support/folder.ts';

const PAID = `await steps.charge(order, early('refund'));`;
const SHIP = `await steps.ship(order, early('recall'));`;
const MAIL = `await steps.mail(order); // lint-ignore effect-without-undo`;

function search(body, options) {
  const text = `import { workflow } from 'unwind/workflow';
const early = (step) => ({ undo: { step, after: 'attempt' } });
export const shipping = workflow(async ({ steps }, order) => { ${SHIP} });
export const order = workflow(async (run, order) => {
const { steps } = run;
${PAID}
${body}
});`;
  return explore(scratchFolder().write('order.mjs', text), { workflow: 'order', faults: 1, random: 0, ...options });
}

test.each([
  ['after a message', `try { ${SHIP} } catch {\n${MAIL}\nreturn; }`, 9],
  ['when a child fails', `try { await run.child('shipping', order); } catch {\nreturn; }`, 8],
  ['when the step is called elsewhere too', `${SHIP}\ntry { ${SHIP} } catch {\nreturn; }`, 9],
])('a catch that returns %s ends the run early', async (_, body, line) => {
  const { findings } = await search(body);
  expect(findings).toContainEqual(expect.objectContaining({ rule: 'ended-early', task: 'charge', line }));
});

test.each([
  ['only a message has failed', `try {\n${MAIL}\nreturn true; } catch { return false; }`],
  ['it has done the work another way', `try { ${SHIP} } catch { return steps.post(order, early('recall')); }`],
])('a catch may return where %s', async (_, body) => {
  expect((await search(body)).findings).toEqual([]);
});

test('a caught failure with an unknown outcome is not told to register an undo that it has', async () => {
  const { findings } = await search(`try { ${SHIP} } catch {}`, { faults: 2 });
  expect(findings).toMatchObject([
    { rule: 'unknown-outcome', task: 'ship', fix: expect.stringContaining('run.scope') },
  ]);
});
