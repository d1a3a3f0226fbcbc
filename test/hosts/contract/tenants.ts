import { randomBytes } from 'node:crypto';
import { aesGcmCodec } from 'unwind';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { held } from '../../support/steps.ts';
import { shown } from './shared.ts';

const PAYOUT = file(`use: { dependencies: { bank: { concurrency: 2, perTenant: { concurrency: 1 } } } }
do: [ pay: { call: pay, with: '\${ .seller }', dependency: bank, tenant: '\${ .seller }' } ]`);

/** A dependency's limits for each tenant. */
export function tenants(setUp) {
  test('a tenant at its limit leaves the shared slot to another, and is shown only with the key', async () => {
    const gate = held();
    const codec = aesGcmCodec(`k1:${randomBytes(32).toString('base64')}`);
    const world = await setUp({ workflows: [PAYOUT], replies: { pay: [gate, null] }, codec });
    const first = await world.start({ seller: 'large' });
    await world.called('pay');
    const second = await world.start({ seller: 'large' });
    await shown(second, { pending: [{ tenant: 'large', attempt: 0 }] });
    await (await world.start({ seller: 'small' })).result();

    const keyless = await world.open({ codec: undefined, resume: false });
    const view = await keyless.run(second.id).show();
    expect([view.pending.length, JSON.stringify(view).includes('large')]).toEqual([1, false]);

    gate.release();
    await Promise.all([first.result(), second.result()]);
    expect(world.calls.map(({ input }) => input)).toEqual(['large', 'small', 'large']);
  });
}
