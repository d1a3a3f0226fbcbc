import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { eventually } from '../../support/eventually.ts';
import { effects, hang, held, permanent, unavailable } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies, shown } from './shared.ts';

const SAMPLES = fileURLToPath(new URL('samples/doubts.ts', import.meta.url));
const charge = (more = '') => `charge: { call: charge, undo: [ refund: { call: refund } ], ${more} }`;
const BY_ORDER = 'idempotency: { key: $workflow.input.order }';

/** The charge loses a race while it is in doubt, and its `try` waits to make it again. */
const lostRace = (more) =>
  file(`
do:
  - t:
      try:
        - race:
            fork: { compete: true, branches: [ ${charge(more)}, other: { call: other, readOnly: true } ] }
        - ship: { call: ship }
      catch: { retry: { delay: 1h } }`);

/** What becomes of the key of a step in doubt while an operator repairs it. */
export function doubts(setUp) {
  async function afterLostRace(replies, more) {
    const other = held();
    const world = await setUp({
      workflows: lostRace(more),
      replies: { other: [other, hang], ship: [permanent(), 'sent'], ...replies },
    });
    const run = await world.start({ order: randomUUID() });
    await world.called('charge');
    other.release();
    const { incidents, pending } = await shown(run, {
      incidents: [{ kind: 'unknown-outcome' }],
      pending: [{ wholeBody: true }],
    });
    return { ...world, run, target: incidents[0].id, comeBack: () => run.retry({ target: pending[0].id }) };
  }

  test('a retry past the point of no return covers the call that failed, and no other call of its task', async () => {
    const { start, callsOf } = await setUp({
      workflows: file(`
do:
  - ship: { call: ship, commit: true }
  - each:
      for: { in: '\${ [1, 2] }' }
      do: [ t: { try: [ pay: { call: pay } ], catch: { when: '$item == 1' } } ]`),
      replies: { ship: [], pay: [unavailable(), unavailable(), 'paid'] },
    });
    const run = await start();
    const { incidents } = await shown(run, { status: 'blocked' });
    const [first, second] = incidents.filter(({ kind }) => kind === 'unknown-outcome');
    const failure = incidents.find(({ kind }) => kind === 'past-commit');
    expect(failure.idempotencyKey).toBe(second.idempotencyKey);
    await expect(run.retry({ target: failure.id })).rejects.toThrow(`retried or resolved: ${first.id}`);
    await run.resolve({ target: first.id, as: 'failed' });
    await shown(run, { incidents: [{}, {}] });
    await run.retry();
    await shown(run, { status: 'completed', needsAttention: false });
    const keys = callsOf('pay').map(({ key }) => key);
    expect(keys).toEqual([first, second, second].map(({ idempotencyKey }) => idempotencyKey));
  });

  test('a step that blocked past the point of no return, and was resolved as failed, goes on under a new key', async () => {
    const { start, callsOf } = await setUp({
      workflows: file(`
do:
  - ship: { call: ship, commit: true }
  - pay: { call: pay, retry: { delay: 300ms }, idempotency: { window: 200ms } }`),
      replies: { ship: [], pay: [unavailable(), 'paid'] },
    });
    const run = await start();
    await shown(run, { incidents: [{ kind: 'unknown-outcome' }] });
    await run.resolve({ as: 'failed' });
    await shown(run, { incidents: [{ kind: 'past-commit' }] });
    await run.retry({ newKey: true });
    await shown(run, { status: 'completed' });
    expect(new Set(callsOf('pay').map(({ key }) => key)).size).toBe(2);
  });

  test('an error past the point of no return that is no failure of a call covers no doubt', async () => {
    const { start } = await setUp({
      workflows: file(`
do:
  - ship: { call: ship, commit: true }
  - each:
      for: { in: '\${ [1, 2] }' }
      do: [ t: { try: [ pay: { call: pay, output: { as: .id } } ], catch: { when: '$item == 1' } } ]`),
      replies: { ship: [], pay: [unavailable(), 'no object'] },
    });
    const run = await start();
    await shown(run, { status: 'blocked' });
    await expect(run.retry({ target: 'past-commit-2' })).rejects.toThrow('retried or resolved: unknown-outcome-1');
  });

  test('a step that was taken back by hand gets a new key', async () => {
    const world = await afterLostRace({ charge: [unavailable(), 'paid'], refund: [] });
    await world.run.resolve({ target: world.target });
    await shown(world.run, { incidents: [] });
    await world.comeBack();
    await world.run.result();
    expect(effects(world, 'charge')).toBe(2);
  });

  test('a step that was taken back by hand gives the next run under its business key a new one', async () => {
    const replies = { charge: [unavailable(), 'paid'], refund: [] };
    const world = await setUp({ workflows: file(`do: [ ${charge(BY_ORDER)} ]`), replies });
    const order = { order: randomUUID() };
    const first = await world.start(order);
    await failureOf(first);
    await first.resolve();
    await shown(first, { needsAttention: false });
    await (await world.start(order)).result();
    expect(effects(world, 'charge')).toBe(2);
  });

  test.each([
    ['its own', ''],
    ['a business key', BY_ORDER],
  ])('a step that a repair is still undoing is made again under a new key (%s)', async (_, more) => {
    const refund = held();
    const world = await afterLostRace({ charge: [unavailable(), 'paid'], refund: [refund] }, more);
    await world.run.resolve({ target: world.target, output: 'paid' });
    await world.called('refund');
    await world.comeBack();
    await world.called('ship', 2);
    refund.release();
    await world.run.result();
    expect([effects(world, 'charge'), effects(world, 'refund')]).toEqual([2, 1]);
  });

  test('a step in doubt cannot be repaired while the run is sending it again', async () => {
    const again = held();
    const world = await afterLostRace({ charge: [unavailable(), again], refund: [] });
    await world.comeBack();
    await world.called('charge', 2);
    await shown(world.run, { incidents: [] });
    await expect(world.run.resolve({ target: world.target, output: 'paid' })).rejects.toThrow(/to resolve/);
    again.release();
    await world.run.result();
    expect([effects(world, 'charge'), effects(world, 'refund')]).toEqual([1, 0]);
  });

  test('an effect that an operator has found is undone, though another run under its key is in doubt', async () => {
    const replies = { charge: [unavailable()], refund: [] };
    const world = await setUp({ workflows: file(`do: [ ${charge(BY_ORDER)} ]`), replies });
    const order = { order: randomUUID() };
    const runs = [await world.start(order), await world.start(order)];
    await Promise.all(runs.map(failureOf));
    for (const run of runs) {
      await run.resolve({ output: 'paid' });
      await shown(run, { needsAttention: false });
    }
    expect(world.callsOf('refund')).toHaveLength(1);
  });

  test('a failed undo shows its own key, and a retry that is under way', async () => {
    const again = held();
    const replies = sagaReplies({ ship: [permanent()], refund: [permanent(), permanent(), again] });
    const world = await setUp({ workflows: saga(), replies });
    const run = await world.start();
    await failureOf(run);
    const [{ idempotencyKey, undoKey, retrying }] = (await shown(run, { needsAttention: true })).incidents;
    const { attempts } = await run.show();
    const keyOf = (step) => attempts.find((attempt) => attempt.step === step).idempotencyKey;
    expect([idempotencyKey, undoKey, retrying]).toEqual([keyOf('charge'), keyOf('refund'), undefined]);
    await expect(run.retry({ output: 'other' })).rejects.toThrow('has no output to correct');
    await run.retry();
    await world.called('refund', 2);
    await eventually(async () => (await run.show()).incidents.map((one) => one.retrying)).toEqual([undefined]);
    await run.retry();
    await world.called('refund', 3);
    await shown(run, { incidents: [{ retrying: true }] });
    again.release();
    await shown(run, { incidents: [] });
  });

  test.each([
    ['a file', 'test'],
    ['TypeScript', 'paying'],
  ])('a mistyped output is corrected when its undo is retried (%s)', async (_, name) => {
    const replies = sagaReplies({ charge: [unavailable()], refund: [permanent(), permanent(), 'refunded'] });
    const world = await setUp({ workflows: saga(), paths: [SAMPLES], replies });
    const run = await world.engine.start(name, {});
    await failureOf(run);
    await run.resolve({ output: 'pya-1' });
    for (const [index, output] of ['pay-l', 'pay-1'].entries()) {
      await world.called('refund', index + 1);
      await eventually(async () =>
        (await run.show()).incidents.map((one) => one.canCorrectOutput && !one.retrying),
      ).toEqual([true]);
      await run.retry({ output });
    }
    await shown(run, { needsAttention: false });
    expect(world.callsOf('refund').map(({ input }) => input.payment)).toEqual(['pya-1', 'pay-l', 'pay-1']);
  });

  test.each([
    ['a step', 'call: refund'],
    ['a child', 'run: { workflow: { namespace: tests, name: refunding, version: 1.0.0 } }'],
  ])('an output is not corrected once %s of its undo has succeeded with it', async (_, first) => {
    const undo = `undo: [ refund: { ${first} }, release: { call: release } ]`;
    const workflows = [
      file(`do: [ charge: { call: charge, ${undo} } ]`),
      file('do: [ refund: { call: refund } ]', { name: 'refunding' }),
    ];
    const replies = sagaReplies({ charge: [unavailable()], release: [permanent(), 'released'] });
    const world = await setUp({ workflows, replies });
    const run = await world.engine.start('test', {});
    await failureOf(run);
    await run.resolve({ output: 'pay-2' });
    await shown(run, { incidents: [{ kind: 'failed-undo' }] });
    // The refund would keep its key, so its provider would repeat its answer and never refund pay-1.
    await expect(run.retry({ output: 'pay-1' })).rejects.toThrow('has no output to correct');
  });

  test('a retry past the window stops when the window of its own attempts has passed', async () => {
    const task = 'charge: { call: charge, retry: { delay: 50ms }, idempotency: { window: 1ms } }';
    const world = await setUp({ workflows: file(`do: [ ${task} ]`), replies: { charge: [unavailable()] } });
    const run = await world.start();
    await shown(run, { status: 'blocked' });
    await run.retry({ pastWindow: true });
    await world.called('charge', 2);
    await shown(run, { status: 'blocked', pending: [] });
    expect(world.callsOf('charge')).toHaveLength(2);
  });
}
