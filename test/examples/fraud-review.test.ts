import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { fraudReview } from '../../examples/fraud-review/fraud-review.ts';
import * as steps from '../../examples/fraud-review/steps.ts';
import { play, setUp } from '../support/engine.ts';

const LANGUAGES = {
  TypeScript: { fraudReview },
  YAML: readFileSync(new URL('../../examples/fraud-review/fraud-review.yaml', import.meta.url), 'utf8'),
};
const RISKY = { orderId: 'order-1', cents: 90_000 };
const ASKED = ['holdFunds', 'scoreRisk', 'askForReview'];
const stepsOf = ({ attempts }) => attempts.map(({ step }) => step);

describe.each(Object.entries(LANGUAGES))('the fraud review in %s', (_, workflows) => {
  test('captures a small payment with no review', async () => {
    const view = await play(workflows, { steps, input: { ...RISKY, cents: 900 } });
    expect(stepsOf(view)).toEqual(['holdFunds', 'scoreRisk', 'captureFunds']);
    expect(view.output).toEqual({ captured: view.attempts[0].output.holdId });
  });

  test.each([
    [{ approved: true }, 'captureFunds', undefined],
    [{ approved: false }, 'releaseFunds', 'PaymentRejected'],
    [{ approved: 'false' }, 'releaseFunds', 'PaymentRejected'],
    ['yes', 'releaseFunds', 'PaymentRejected'],
    [null, 'releaseFunds', 'PaymentRejected'],
  ])('answers the verdict %j with %s', async (data, last, errorType) => {
    const run = await (await setUp({ workflows, steps })).start(RISKY);
    await run.send({ type: 'review.decided', data });
    await run.carryOn();
    const view = await run.show();
    expect([stepsOf(view), view.error?.type]).toEqual([[...ASKED, last], errorType]);
  });

  test('releases the funds after three days with no verdict', async () => {
    const view = await play(workflows, { steps, input: RISKY });
    const [hold, , , release] = view.attempts;
    expect([stepsOf(view), view.error.status]).toEqual([[...ASKED, 'releaseFunds'], 408]);
    expect(release.output).toEqual({ released: hold.output.holdId });
    expect(Math.floor((Date.parse(release.startedAt) - Date.parse(hold.endedAt)) / 3_600_000)).toBe(72);
  });
});
