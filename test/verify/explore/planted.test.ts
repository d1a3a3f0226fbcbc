import { workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { PLANTED } from './planted.ts';
import { PLANTED_FOR_PROVIDERS } from './planted-providers.ts';
import { ORDER } from './shop.ts';
import { found, gapsOf, search } from './support.ts';

describe.each(Object.entries({ ...PLANTED, ...PLANTED_FOR_PROVIDERS }))('%s', (_, bug) => {
  const optionsFor = (ok) => ({ ...bug.options, ...(bug.setup && { input: ORDER, fakes: bug.setup(ok) }) });

  test.each(['file', 'code'])('is found in %s, and replays from its token', async (language) => {
    const report = await search(bug[language](false), optionsFor(false));
    expect(found(report)).toEqual(bug.finds[language] ?? bug.finds);
    for (const { rule, task, story, token } of report.findings) {
      const again = await search(bug[language](false), { ...optionsFor(false), replay: token });
      expect(again.findings).toContainEqual(expect.objectContaining({ rule, task, story }));
    }
  });

  test.each(['file', 'code'])('once corrected in %s, nothing is found and nothing left out', async (language) => {
    const report = await search(bug[language](true), optionsFor(true));
    expect([found(report), gapsOf(report), report.unreached, report.bound.stopped]).toEqual([[], [], [], false]);
  });
});

test('the textbook checkout loses its refund in TypeScript too', async () => {
  const timeout = { attempt: '30s', after: '10m' };
  const checkout = workflow(async ({ steps }, order) => {
    await steps.reserveStock(order, { timeout, undo: 'releaseStock' });
    await steps.chargePayment(order, { timeout, undo: 'refundPayment' });
    return steps.bookShipment(order, { timeout });
  });
  const { story } = (await search(checkout, { faults: 1 })).findings.find(({ task }) => task === 'chargePayment');
  expect(story).toContain('chargePayment has its effect, but times out');
  expect(story.filter((line) => /^re(lease|fund)/.test(line))).toEqual(['releaseStock succeeds']);
});
