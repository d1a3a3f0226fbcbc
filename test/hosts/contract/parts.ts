import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { defineStep } from 'unwind';
import { expect, test } from 'vitest';
import { PROJECT } from '../../support/folder.ts';
import { hang, permanent, scripted, unavailable } from '../../support/steps.ts';
import { failureOf, shown } from './shared.ts';

const CODE = join(PROJECT, 'test/hosts/contract/samples/parts.ts');

/** Final parts, steps that need no undo, and children with chosen ids. */
export function parts(setUp) {
  async function opened(replies = {}) {
    const none = { hold: [], free: [], pay: [], reverse: [], summary: [] };
    const script = scripted({ ...none, linger: [hang], mail: [unavailable()], ...replies });
    const { mail, linger } = script.steps;
    const steps = {
      ...script.steps,
      mail: defineStep({ undo: false }, mail),
      linger: defineStep({ undo: false }, linger),
    };
    const engine = await (await setUp()).reopen({ paths: [CODE], steps });
    return { ...script, engine, reversed: () => script.callsOf('reverse').map(({ input }) => input.seller) };
  }

  test('a cancel, ordinary or forced, leaves the final parts that have completed', async () => {
    const { engine, called, order, reversed, calls } = await opened();
    const run = await engine.start('subscription', {});
    await called('linger');
    await run.cancel();
    await failureOf(run);
    const { timeline } = await shown(run, { status: 'cancelled', incidents: [] });
    expect([order(), reversed()]).toEqual([['hold', 'pay', 'mail', 'pay', 'linger', 'reverse', 'free'], [2]]);
    expect(timeline.filter(({ message }) => message.startsWith('is final'))).toHaveLength(1);

    calls.length = 0;
    const blocked = await engine.start('crashesAfterFinal', {});
    await shown(blocked, { status: 'blocked' });
    await blocked.cancel({ force: true });
    await failureOf(blocked);
    await shown(blocked, { status: 'cancelled', incidents: [] });
    expect(order()).toEqual(['hold', 'pay', 'pay', 'free']);
  });

  test('a child whose id is taken is awaited, and only its own parent cancels or undoes it', async () => {
    const { engine, called, callsOf, reversed } = await opened({ summary: [permanent()] });
    const [shared, own, other, detached] = Array.from({ length: 4 }, () => randomUUID());
    const batch = (...sellers) => engine.start('batch', { sellers, waits: true });
    const go = (id) => engine.run(id).send({ type: 'go' });
    const first = await engine.start('payout', { seller: shared, waits: true }, { id: shared });

    const cancelled = await batch(shared, other);
    await called('pay', 2);
    await cancelled.cancel();
    await failureOf(cancelled);
    expect(reversed()).toEqual([other]);

    const failing = await batch(shared, own);
    await called('pay', 3);
    await Promise.all([go(own), go(shared)]);
    expect([(await failureOf(failing)).type, await first.result()]).toEqual(['Refused', `paid ${shared}`]);
    expect([callsOf('summary')[0].input, reversed()]).toEqual([
      [`paid ${shared}`, `paid ${own}`],
      [other, own],
    ]);

    expect((await failureOf(await batch(own))).detail).toContain('its parent has undone it');

    const differs = await failureOf(await engine.start('batch', { sellers: [shared] }));
    expect(differs).toMatchObject({ status: 409, detail: expect.stringContaining('with another input') });

    expect((await failureOf(await engine.start('starter', { id: detached }))).data).toEqual([detached, detached, 409]);
    await go(detached);
    expect([await engine.run(detached).result(), callsOf('pay').length, reversed()]).toEqual([
      'paid 1',
      4,
      [other, own],
    ]);
  });
}
