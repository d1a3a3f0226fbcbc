import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { held, permanent } from '../../support/steps.ts';
import { failureOf, shown } from './shared.ts';

const blocking = (body) => file(body, { metadata: { onBug: 'block' } });

/** Runs that a mistake in their file has blocked. */
export function moving(setUp) {
  const order = (total, first = 'charge') =>
    blocking(`
timeout: { after: 1h }
do:
  - ${first}: { call: charge, undo: [ refund: { call: refund } ] }
  - hear: { listen: { to: { one: { with: { type: priced } } } } }
  - both:
      fork:
        branches:
          - pack: { call: pack, undo: [ unpack: { call: unpack } ] }
          - bill: { do: [ pause: { wait: 100ms }, invoice: { call: invoice, with: '\${ ${total} }' } ] }
  - ship: { call: ship }`);

  test('a run goes on with a corrected file from where it was, with its undos and its step in flight', async () => {
    const pack = held();
    const replies = { charge: [], refund: [], pack: [pack], unpack: [], invoice: [], ship: [permanent()] };
    const world = await setUp({ workflows: order('.[0].cents + "!"'), replies });
    const write = (text) => world.folder.write('corrected.yaml', text);
    const run = await world.start();
    await run.send({ type: 'priced', data: { cents: 500 } });
    await world.called('pack');
    await shown(run, { status: 'blocked', error: { instance: expect.stringMatching(/invoice$/) } });
    pack.release();
    await shown(run, { status: 'blocked', pending: [] });

    await expect(run.move(write(order('.[0].cents', 'pay')))).rejects.toThrow(/does not match/);
    await expect(run.move(write(order('.[0].cents + "?"')))).rejects.toThrow(/cannot go on with.*cannot be added/);
    await run.move(write(order('.[0].cents')), { note: 'no sign' });
    expect(await failureOf(run)).toMatchObject({ type: 'Refused' });
    expect(world.order()).toEqual(['charge', 'pack', 'invoice', 'ship', 'unpack', 'refund']);
    expect(world.callsOf('invoice')[0].input).toBe(500);
    expect((await run.show()).timeline.map(({ message }) => message).join()).toMatch(/moved the run.*no sign/);
  });

  test('so does one that blocked at its first task', async () => {
    const saying = (text) => blocking(`do: [ say: { set: '\${ ${text} }' } ]`);
    const { start, folder } = await setUp({ workflows: saying('1 + "one"') });
    const run = await start();
    expect(await run.carryOn()).toBe('blocked');
    await run.move(folder.write('corrected.yaml', saying('1 + 1')));
    expect(await run.result()).toBe(2);
  });
}
