import { describe, expect, test } from 'vitest';
import { file, play, setUp } from '../../support/engine.ts';
import { hang, held, permanent, throttled, unavailable } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies, shown } from '../contract/shared.ts';

const story = async (run) => (await run.show()).timeline.map(({ message }) => message).join('\n');

async function retrying(charge, settings = {}) {
  const world = await setUp({
    workflows: saga({ charge: 'retry: { delay: 1h }', ...settings }),
    replies: sagaReplies({ charge }),
  });
  const run = await world.start();
  await world.logged(/retrying in 1h/);
  return Object.assign(world, { run });
}

describe('a step that is still retrying', () => {
  test('can be retried now', async () => {
    const { run } = await retrying([throttled(), 'pay-1']);
    await run.retry({ note: 'the gateway is back' });
    expect(await run.result()).toBe('track-1');
    expect(await story(run)).toContain('the gateway is back');
  });

  test('can be given its output, which its undo then gets', async () => {
    const world = await setUp({
      workflows: saga({ charge: 'retry: { delay: 1h }' }),
      replies: sagaReplies({ charge: [unavailable()], ship: [permanent()] }),
    });
    const run = await world.start();
    await world.logged(/retrying/);
    await expect(run.resolve()).rejects.toThrow(/succeeded or failed/);
    await run.resolve({ target: 'charge', output: 'pay-by-phone' });
    await failureOf(run);
    expect(world.callsOf('refund')[0].input.payment).toBe('pay-by-phone');
  });

  test('can be failed, which settles its unknown outcome', async () => {
    const { run, order } = await retrying([unavailable()]);
    await run.resolve({ as: 'failed' });
    expect(await failureOf(run)).toMatchObject({ type: 'Unavailable' });
    expect(order()).toEqual(['reserve', 'charge', 'release']);
    expect((await run.show()).needsAttention).toBe(false);
  });

  test('counts as having succeeded if its attempt in flight does, whatever the operator said', async () => {
    const { run, called } = await retrying([unavailable(), (input, step) => hang(input, step).catch(() => 'pay-1')]);
    await run.retry();
    await called('charge', 2);
    await run.resolve({ as: 'failed' });
    expect(await run.result()).toBe('track-1');
  });

  test('is found by the filters of list', async () => {
    const { run, engine } = await retrying([throttled()]);
    const found = async (filter) => (await engine.list(filter)).map(({ id }) => id);
    expect(await found({ retryingFor: 0, errorType: 'Throttled', status: 'waiting', workflow: 'test' })).toEqual([
      run.id,
    ]);
    for (const filter of [
      { retryingFor: '1m' },
      { errorType: 'Other' },
      { status: 'running' },
      { workflow: 'other' },
      { needsAttention: true },
    ]) {
      expect(await found(filter)).toEqual([]);
    }
  });
});

describe('suspending', () => {
  test('lets the attempt in flight end, and starts no other until the run is resumed, in any engine', async () => {
    const charge = held();
    const world = await setUp({ workflows: saga(), replies: sagaReplies({ charge: [charge] }) });
    const run = await world.start();
    await world.called('charge');
    await run.suspend();
    charge.release('pay-1');
    await shown(run, { status: 'suspended', owned: false, pending: [{ step: 'ship', attempt: 0 }] });
    const again = (await world.reopen()).run(run.id);
    expect(world.order()).toEqual(['reserve', 'charge']);
    await again.resume();
    expect(await again.result()).toBe('track-1');
  });

  test('does not hold a cancel back', async () => {
    const { run, order } = await retrying([throttled()]);
    await run.suspend();
    await run.cancel();
    await failureOf(run);
    expect(order()).toEqual(['reserve', 'charge', 'release']);
  });
});

describe('a command from an engine that has no code', () => {
  test('reaches the owner', async () => {
    const { run, open } = await retrying([throttled(), 'pay-1']);
    const client = await open({ workflows: [], steps: {} });
    await client.run(run.id).retry();
    expect(await client.run(run.id).result()).toBe('track-1');
  });

  test('is applied as far as it can be when there is no owner, and the next engine does the rest', async () => {
    const world = await retrying([throttled()]);
    const run = (await world.reopen({ workflows: [], steps: {} })).run(world.run.id);
    await run.cancel();
    await shown(run, { status: 'undoing', owned: false, pending: [{ step: 'release', attempt: 0 }] });
    await failureOf((await world.reopen()).run(run.id));
    expect(world.order()).toEqual(['reserve', 'charge', 'release']);
  });
});

describe('a file that blocks on a bug', () => {
  const buggy = (total, first = 'charge') =>
    file(
      `
do:
  - ${first}: { call: charge, undo: [ { refund: { call: refund } } ] }
  - total: { set: { total: '\${ ${total} }' } }`,
      { metadata: { onBug: 'block' } },
    );

  test('is moved to a corrected file only if its history replays', async () => {
    const { run, folder, order, bug } = await play(buggy('.cents + "x"'), {
      replies: { charge: [{ cents: 5 }], refund: [] },
    });
    expect(bug.error).toMatchObject({ instance: '/do/1/total' });
    await expect(run.move(folder.write('renamed.yaml', buggy('.cents', 'pay')))).rejects.toThrow(
      /history has the step charge at \/charge/,
    );
    await expect(run.move(folder.write('still.yaml', buggy('.cents - "y"')))).rejects.toThrow(/expression/);
    await run.move(folder.write('fixed.yaml', buggy('.cents + 1')), { note: 'a typo' });
    expect(await run.result()).toEqual({ total: 6 });
    expect(order()).toEqual(['charge']);
    expect(await story(run)).toContain('a typo');
  });

  test('records the same bug once, however often it is met', async () => {
    const world = await setUp({ workflows: buggy('.cents + "x"'), replies: { charge: [{ cents: 5 }], refund: [] } });
    const { id } = await world.start();
    await world.logged(/^blocked/);
    const run = (await world.reopen()).run(id);
    await run.carryOn();
    expect((await story(run)).match(/blocked by/g)).toHaveLength(1);
  });
});
