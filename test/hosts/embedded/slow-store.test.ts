// Races that need a store whose answers take time, as a server's do. Each test holds back one answer.
import { workflow } from 'unwind/workflow';
import { afterEach, expect, test, vi } from 'vitest';
import { Background } from '../../../src/hosts/embedded/events/background.ts';
import { EmbeddedHost } from '../../../src/hosts/embedded/index.ts';
import { Clock } from '../../../src/hosts/embedded/running/clock.ts';
import { Committer } from '../../../src/hosts/embedded/storage/committer.ts';
import { CommitInDoubt } from '../../../src/store/store.ts';
import { setUp } from '../../support/engine.ts';
import { held, permanent } from '../../support/steps.ts';
import { saga, sagaReplies, shown } from '../contract/shared.ts';

afterEach(() => vi.restoreAllMocks());

/** An engine and its store. */
async function withStore(options) {
  const opened = vi.spyOn(EmbeddedHost, 'open');
  const world = await setUp(options);
  return Object.assign(world, { store: opened.mock.calls[0][0] });
}

/** The next call of the method that `matches` is made at once, and its answer comes on `release`. */
function holdAnswer(store, method, matches = () => true) {
  const [asked, answer, real] = [held(), held(), store[method]];
  store[method] = async (...given) => {
    if (!matches(...given)) return real(...given);
    store[method] = real;
    const result = await real(...given);
    asked.release();
    await answer();
    return result;
  };
  return { asked, release: answer.release };
}

const waiting = workflow(({ sleep }) => sleep('1h'));

test('a new run that goes on during its failing first commit is refused once', async () => {
  const [reserve, failure, sent] = [held(), held(), held()];
  const workflows = { paying: workflow(({ steps }) => steps.reserve()), brief: workflow(({ sleep }) => sleep('20ms')) };
  const world = await withStore({ workflows, replies: { reserve: [reserve] } });
  const old = await world.engine.start('paying', {});
  await world.called('reserve');
  vi.spyOn(world.store, 'commit').mockImplementationOnce(async ({ batches }) => {
    sent.release(batches.length);
    throw await failure();
  });
  // The run's timer rings only when the test says so.
  const alarms = vi.spyOn(Clock.prototype, 'at').mockReturnValue(() => {});
  reserve.release('held');
  const starting = world.engine.start('brief', {});
  expect(await sent()).toBe(2);
  const listed = vi.spyOn(Committer.prototype, 'add');
  const [, ring] = alarms.mock.lastCall;
  ring();
  await expect.poll(() => listed.mock.calls.length).toBe(1);

  const unhandled = vi.fn();
  process.once('unhandledRejection', unhandled);
  failure.release(new Error('the disk is full'));
  await expect(starting).rejects.toThrow('the disk is full');
  expect(await old.result()).toBe('held');
  process.off('unhandledRejection', unhandled);
  expect(unhandled).not.toHaveBeenCalled();
});

test('closing does not wait for a claim whose commit stays in doubt', async () => {
  const world = await withStore({ workflows: { waiting }, resume: false });
  const other = await world.open({ resume: false });
  await other.start('waiting', {}, { id: 'one' });
  await other.close();
  vi.spyOn(world.store, 'commit').mockRejectedValue(new CommitInDoubt('the connection was lost', {}));
  const told = world.engine.run('one').carryOn().catch(String);
  await world.logged(/the connection was lost/);
  await world.engine.close({ grace: 0 });
  expect(await told).toMatch(/the connection was lost/);
});

test('a command is carried out even if it is stored while its run is being read back', async () => {
  const world = await withStore({ workflows: { waiting }, resume: false });
  const other = await world.open({ resume: false });
  await other.start('waiting', {}, { id: 'one' });
  await other.close();
  const run = world.engine.run('one');
  const claim = holdAnswer(world.store, 'commit', ({ effects }) => effects.some(({ kind }) => kind === 'claim'));
  const suspending = run.suspend();
  await claim.asked();
  // The cancel is stored after the run was read for the suspension, and finds that reading still under way.
  const { commands } = world.store;
  vi.spyOn(world.store, 'commands').mockImplementation(async (...given) => {
    const rows = await commands(...given);
    for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
    return rows;
  });
  const cancelling = run.cancel();
  await new Promise(setImmediate);
  claim.release();
  await Promise.all([suspending, cancelling]);
  expect(await run.show()).toMatchObject({ status: 'cancelled' });
});

test('a command is carried out even if its run is released while the command is being read', async () => {
  const world = await withStore({ workflows: { waiting }, resume: false });
  const run = await world.start();
  // The scheduler would otherwise pass the cancel on, sooner or later.
  const poll = holdAnswer(world.store, 'hasNews');
  await poll.asked();
  const suspension = holdAnswer(world.store, 'commands');
  const suspending = run.suspend();
  await suspension.asked();
  const cancel = holdAnswer(world.store, 'commands');
  const cancelling = run.cancel();
  await cancel.asked();
  suspension.release();
  await suspending;
  cancel.release();
  await cancelling;
  const { status } = await run.show();
  poll.release();
  expect(status).toBe('cancelled');
});

test('a late answer that a run has ended does not keep it from being carried on after a redrive', async () => {
  const replies = sagaReplies({ ship: [permanent(), 'track-2'] });
  const world = await withStore({ workflows: saga(), replies, resume: false });
  const other = await world.open({ resume: false });
  expect(await (await other.start('test', {}, { id: 'one' })).carryOn()).toBe('faulted');
  const run = world.engine.run('one');
  const load = holdAnswer(world.store, 'commands');
  const poll = holdAnswer(world.store, 'findRuns');
  void run.carryOn().catch(() => {});
  await Promise.all([load.asked(), poll.asked()]);

  await other.run('one').redrive();
  const carrying = run.carryOn();
  await new Promise(setImmediate);
  load.release();
  poll.release();
  expect(await carrying).toBe('completed');
});

test('a run that is offered while an engine opens is taken by that engine', async () => {
  const reserve = held();
  const paying = workflow(async ({ steps }) => (await steps.reserve(), steps.charge()));
  const world = await setUp({ workflows: { paying }, replies: { reserve: [reserve] } });
  const run = await world.start();
  const { open } = Background.prototype;
  vi.spyOn(Background.prototype, 'open').mockImplementation(async function () {
    reserve.release();
    await shown(run, { status: 'blocked' });
    return open.call(this);
  });
  await world.open({ steps: { reserve() {}, charge: () => 'paid' } });
  expect(await run.result()).toBe('paid');
});
