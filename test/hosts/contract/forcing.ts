import { join } from 'node:path';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { PROJECT } from '../../support/folder.ts';
import { permanent, unavailable } from '../../support/steps.ts';
import { failureOf, shown } from './shared.ts';

const CODE = join(PROJECT, 'test/hosts/contract/forcing/workflows.ts');
const DEPLOYED = join(PROJECT, 'test/hosts/contract/forcing/deployed.ts');
const REPLIES = {
  reserve: [],
  release: [],
  charge: ['pay-1'],
  refund: [],
  audit: [],
  ship: [permanent()],
  mail: [unavailable()],
};

const charging = (rest) =>
  file(`do:\n  - charge: { call: charge, undo: [ refund: { call: refund, with: '\${ . }' } ] }\n  - ${rest}`, {
    metadata: { onBug: 'block' },
  });

/** A cancel with `force`. */
export function forcing(setUp) {
  async function started(name) {
    const world = await setUp({ replies: REPLIES, paths: [CODE] });
    return Object.assign(world, { run: await world.engine.start(name, {}) });
  }

  async function forced(world, run = world.run) {
    await shown(run, { status: 'blocked' });
    await run.cancel({ force: true, note: 'given up' });
    await failureOf(run);
    return shown(run, { status: 'cancelled' });
  }

  test('runs the undos that stand, as recorded, and leaves a step in doubt as an incident', async () => {
    const world = await started('crashes');
    const { incidents, bug, timeline, attempts } = await forced(world);
    expect(world.calls.slice(world.order().indexOf('audit') + 1)).toMatchObject([
      { step: 'refund', input: { payment: 'pay-1' } },
      { step: 'release', input: { input: { seat: 4 }, idempotencyKey: world.calls[0].key } },
    ]);
    expect([incidents, bug]).toMatchObject([[{ kind: 'unknown-outcome', task: 'mail' }], undefined]);
    expect(timeline.map(({ message }) => message)).toContain('asked to cancel by force: given up');
    expect(attempts.map(({ step }) => step)).toEqual(world.order());
    await world.run.resolve({ as: 'failed' });
    await shown(world.run, { needsAttention: false });
  });

  test('leaves an incident for a step whose undo never had its input', async () => {
    const world = await started('crashesInUndo');
    expect((await forced(world)).incidents).toMatchObject([{ kind: 'needs-review', task: 'charge' }]);
    expect(world.order()).toEqual(['reserve', 'charge', 'release']);
  });

  test('is refused past a point of no return that the bug kept the run from noting', async () => {
    const { run, order } = await started('crashesPastCommit');
    await shown(run, { status: 'blocked' });
    await expect(run.cancel({ force: true })).rejects.toThrow('past its point of no return');
    expect([(await run.show()).status, order()]).toEqual(['blocked', ['charge', 'audit']]);
  });

  test('ends a run that lacks a step', async () => {
    const world = await started('lacksStep');
    expect([(await forced(world)).needsAttention, world.order()]).toEqual([false, ['charge', 'refund']]);
  });

  test('ends a run whose workflow is no longer deployed', async () => {
    const world = await started('waits');
    await world.called('audit');
    await shown(world.run, { status: 'waiting', pending: [] });
    const run = (await world.reopen()).run(world.run.id);
    await run.cancel({ force: true });
    await shown(run, { status: 'cancelled', needsAttention: false });
    expect(world.callsOf('refund')).toMatchObject([{ input: { payment: 'pay-1' } }]);
  });

  test('reaches a child that is blocked', async () => {
    const { run, engine, called, callsOf, order } = await started('hasBlockedChild');
    await called('charge');
    await shown(engine.run((await run.show()).children[1].id), { status: 'blocked' });
    await run.cancel({ force: true });
    await shown(run, { status: 'cancelled', needsAttention: false });
    expect(order()).toEqual(['reserve', 'charge', 'refund', 'release']);
    expect(callsOf('refund')).toMatchObject([{ input: { payment: 'pay-1' } }]);
  });

  test('waits for the children of a blocked run, and undoes those that completed', async () => {
    const world = await started('crashesWithChild');
    await world.called('audit');
    await world.run.send({ type: 'crash' });
    expect((await forced(world)).children).toMatchObject([{ pending: false }, { pending: false }]);
    expect(world.order()).toEqual(['reserve', 'charge', 'audit', 'refund', 'release']);
  });

  test.each(['waits', 'hasWaitingChild'])('ends a run that a deploy would block once it is woken: %s', async (name) => {
    const world = await started(name);
    await world.called('audit');
    const waiting = world.engine.run((await world.run.show()).children[0]?.id ?? world.run.id);
    await shown(waiting, { status: 'waiting', pending: [] });
    const run = (await world.reopen({ paths: [DEPLOYED] })).run(world.run.id);
    await run.cancel({ force: true });
    await shown(run, { status: 'cancelled', needsAttention: false });
    expect(world.order()).toEqual(['charge', 'audit', 'refund']);
  });

  const REFUNDED = [{ step: 'charge' }, { step: 'refund', input: 'pay-1' }];

  test('ends a run of a workflow file that a mistake blocks', async () => {
    const world = await setUp({ workflows: charging("oops: { set: '${ .no.such }' }"), replies: REPLIES });
    expect((await forced(world, await world.start())).needsAttention).toBe(false);
    expect(world.calls).toMatchObject(REFUNDED);
  });

  test('ends a run of a workflow file whose step has gone', async () => {
    const workflows = charging('go: { listen: { to: { one: { with: { type: go } } } } }\n  - audit: { call: audit }');
    const world = await setUp({ workflows, replies: REPLIES });
    const { id } = await world.start();
    await shown(world.engine.run(id), { tasks: [{ name: 'charge' }, { name: 'go' }] });
    const { charge, refund } = world.steps;
    const run = (await world.reopen({ workflows: [], steps: { charge, refund } })).run(id);
    await run.send({ type: 'go' });
    expect(await run.carryOn()).toBe('blocked');
    expect((await forced(world, run)).needsAttention).toBe(false);
    expect(world.calls).toMatchObject(REFUNDED);
  });

  test('is refused for a workflow file whose mistake is just past its point of no return', async () => {
    const workflows = charging("audit: { call: audit, commit: true, output: { as: '${ 1 | .no }' } }");
    const run = await (await setUp({ workflows, replies: REPLIES })).start();
    await shown(run, { status: 'blocked' });
    await expect(run.cancel({ force: true })).rejects.toThrow('past its point of no return');
  });
}
