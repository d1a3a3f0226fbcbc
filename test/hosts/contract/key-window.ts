import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { permanent, throttled, unavailable } from '../../support/steps.ts';
import { failureOf, shown } from './shared.ts';

const BRIEF = 'idempotency: { window: 300ms }';
const ONCE = 'retry: { limit: { attempt: { count: 0 } } }';
const FAIL = 'fail: { raise: { error: { type: Boom, status: 422 } } }';
const refunded = (refund) =>
  `charge: { call: charge, undo: [ refund: { call: refund, ${ONCE}, ${refund} } ] }, ${FAIL}`;

async function untilExpired(run) {
  const [{ keyExpiresAt }] = (await shown(run, { incidents: [{ keyExpiresAt: expect.any(String) }] })).incidents;
  await expect.poll(() => Date.now() >= Date.parse(keyExpiresAt)).toBe(true);
}

export function keyWindow(setUp) {
  test.each([
    ['an unknown outcome', `charge: { call: charge, ${BRIEF} }`, 'charge'],
    ['a failed undo that is in doubt', refunded(BRIEF), 'refund'],
  ])("past its key's window, %s is sent again only if the operator says so", async (_, tasks, step) => {
    const replies = { charge: [], refund: [], [step]: [unavailable(), 'done'] };
    const { start, callsOf } = await setUp({ workflows: file(`do: [ ${tasks} ]`), replies });
    const run = await start();
    await failureOf(run);
    await untilExpired(run);
    await expect(run.retry()).rejects.toMatchObject({ code: 'conflict', message: expect.stringContaining('twice') });
    expect(callsOf(step)).toHaveLength(1);
    await run.retry({ pastWindow: true });
    await shown(run, { needsAttention: false });
    expect(callsOf(step)).toHaveLength(2);
  });

  test('the window counts from an attempt that was turned away, and stops only a step in doubt', async () => {
    const replies = { charge: [throttled(), throttled(), unavailable(), 'done'] };
    const workflows = file(`do: [ charge: { call: charge, retry: { delay: 600ms }, idempotency: { window: 1s } } ]`);
    const { start, callsOf } = await setUp({ workflows, replies });
    await shown(await start(), { status: 'blocked', incidents: [{ kind: 'unknown-outcome' }] });
    expect(callsOf('charge')).toHaveLength(3);
  });

  test('an undo that was refused, with no doubt, has no window', async () => {
    const replies = { charge: [], refund: [permanent(), 'done'] };
    const run = await (
      await setUp({ workflows: file(`do: [ ${refunded('idempotency: { window: 1ms }')} ]`), replies })
    ).start();
    await failureOf(run);
    await run.retry();
    await shown(run, { needsAttention: false });
  });
}
