import { expect, test, vi } from 'vitest';
import { Engine } from '../../../src/engine/engine.ts';
import { hang, permanent, throttled, unavailable } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies, shown } from './shared.ts';

/** A reply that succeeds just when it is told to stop. */
const succeedsLate = (input, step) => hang(input, step).catch(() => 'late');

const told = (pattern) => ({
  timeline: expect.arrayContaining([expect.objectContaining({ message: expect.stringMatching(pattern) })]),
});

/** Makes the next command go by `view`, as if the run had changed while that command was on its way. */
const actOn = (engine, view) => vi.spyOn(Engine.inside(engine).backend(), 'show').mockResolvedValueOnce(view);

/** An operator's command that meets another, or an attempt in flight. */
export function racing(setUp) {
  async function started(replies, options) {
    const world = await setUp({ workflows: saga(options), replies: sagaReplies(replies) });
    return { ...world, run: await world.start() };
  }

  /** A run that has faulted, and whose only incident an operator is retrying. */
  async function retrying(step, replies) {
    const world = await started(replies);
    await failureOf(world.run);
    const [{ id: target }] = (await world.run.show()).incidents;
    await world.run.retry();
    await world.called(step, 2);
    return { ...world, target };
  }

  const retryingRefund = (reply) => retrying('refund', { ship: [permanent()], refund: [permanent(), reply] });

  test('a resolve stops the attempts of a retry, and counts', async () => {
    const { run, target, callsOf } = await retryingRefund(throttled({ retryAfter: '1h' }));
    await shown(run, { pending: [{ lastError: { type: 'Throttled' } }] });
    await run.retry({ target });
    await shown(run, told(/retry of failed-undo-1 was not applied: another command/));
    await run.resolve({ target });
    await shown(run, { needsAttention: false, pending: [] });
    expect(callsOf('refund')).toHaveLength(2);
  });

  test('a retry that succeeds in flight counts instead, and an undo that was done twice needs attention', async () => {
    const { run, target } = await retryingRefund(succeedsLate);
    await run.resolve({ target });
    await shown(run, { incidents: [{ kind: 'needs-review' }], ...told(/resolve of failed-undo-1 was not applied/) });
    await expect(run.retry()).rejects.toThrow('check it by hand');
    await run.resolve();
    await shown(run, { needsAttention: false });
  });

  test('an undo that is resolved while an attempt may be doing it needs attention', async () => {
    const { run, target } = await retryingRefund(hang);
    await run.resolve({ target });
    await shown(run, { incidents: [{ kind: 'needs-review' }], pending: [] });
  });

  test('a step that is sent again and succeeds is undone, although an operator said that it failed', async () => {
    const { run, target, callsOf } = await retrying('charge', { charge: [unavailable(), succeedsLate] });
    await run.resolve({ target, as: 'failed' });
    await shown(run, { needsAttention: false, ...told(/not applied: the attempt in flight succeeded/) });
    expect(callsOf('refund')).toMatchObject([{ input: { payment: 'late' } }]);
  });

  test('an outcome stays unknown if the resolve interrupts an attempt to send the step again', async () => {
    const { run, target } = await retrying('charge', { charge: [unavailable(), hang] });
    await run.resolve({ target, as: 'failed' });
    await shown(run, { incidents: [{ id: target }], ...told(/not applied: it stopped an attempt in flight/) });
  });

  test('a step that is failed while an attempt is in flight has an unknown outcome', async () => {
    const { run, called } = await started({ charge: [hang] });
    await called('charge');
    await run.resolve({ target: 'charge', as: 'failed' });
    await shown(run, { status: 'faulted', incidents: [{ kind: 'unknown-outcome' }] });
  });

  test('a retry of a step that is being resolved is noted as not applied', async () => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    const refund = [throttled({ retryAfter: '1h' }), () => released];
    const { run, engine, called } = await started({ ship: [permanent()], refund });
    await shown(run, { pending: [{ nextAttemptAt: expect.any(String) }] });
    const waiting = await run.show();
    await run.retry();
    await called('refund', 2);
    await run.resolve({ target: 'refund' });
    actOn(engine, waiting);
    await run.retry();
    await shown(run, told(/retry of .* was not applied: another command/));
    release(null);
  });

  test('a pending undo that is resolved by hand, and succeeds in flight, needs attention', async () => {
    const { run, called } = await started({ ship: [permanent()], refund: [succeedsLate] });
    await called('refund');
    await run.resolve({ target: 'refund' });
    await shown(run, { status: 'faulted', incidents: [{ kind: 'needs-review' }], ...told(/was not applied/) });
  });

  test('an undo that is resolved by hand just after its retry has succeeded needs attention', async () => {
    const replies = { ship: [permanent()], refund: [permanent(), null], release: [permanent()] };
    const { run, engine } = await started(replies);
    await failureOf(run);
    const before = await run.show();
    const [refund, release] = before.incidents.map(({ id }) => id);
    await run.retry({ target: refund });
    await shown(run, { incidents: [{ id: release }] });
    actOn(engine, before);
    await run.resolve({ target: refund });
    await shown(run, { incidents: [{ id: release }, { kind: 'needs-review', task: '/do/1/charge' }] });

    // To say twice that it was done by hand is not to do it twice.
    await run.resolve({ target: release });
    await shown(run, { incidents: [{ kind: 'needs-review' }] });
    actOn(engine, before);
    await run.resolve({ target: release });
    await shown(run, { incidents: [{ kind: 'needs-review' }], ...told(/resolve of failed-undo-2 was not applied/) });
  });

  test('a pending undo that is resolved by hand just after it has succeeded needs attention', async () => {
    const replies = { ship: [permanent()], refund: [throttled({ retryAfter: '1h' }), null], release: [hang] };
    const { run, engine, called } = await started(replies);
    const before = await shown(run, { pending: [{ lastError: { type: 'Throttled' } }] });
    await run.retry();
    await called('release');
    actOn(engine, before);
    await run.resolve();
    await shown(run, { incidents: [{ kind: 'needs-review' }] });
    await run.resolve({ target: 'release', as: 'failed' });
  });

  test('a resolve by hand that finds the run wholly repaired is refused with a warning, or needs attention', async () => {
    const { run, engine } = await started({ ship: [permanent()], refund: [permanent(), null] });
    await failureOf(run);
    const before = await run.show();
    await run.retry();
    await shown(run, { needsAttention: false });
    await expect(run.resolve()).rejects.toThrow('has not undone it too');
    actOn(engine, before);
    await run.resolve().then(
      () => shown(run, { incidents: [{ kind: 'needs-review' }] }),
      (error) => expect(error.message).toMatch(/has just settled failed-undo-1.*has not undone it too/),
    );
  });

  test('of two resolves at once, one is refused or is said not to have been applied', async () => {
    const { run } = await started({ ship: [permanent()], refund: [permanent()] });
    await failureOf(run);
    const results = await Promise.allSettled([run.resolve(), run.resolve()]);
    const isRefused = results.some(({ status }) => status === 'rejected');
    await shown(run, { needsAttention: false, ...told(isRefused ? /is settled/ : /resolve .* was not applied/) });
  });

  test('a run that ends says which cancel and which event it did not act on', async () => {
    const { run, called } = await started({ ship: [permanent()], refund: [throttled({ retryAfter: '1h' }), null] });
    await called('refund');
    await run.send({ type: 'paid' });
    await run.cancel();
    await shown(run, { pending: [{ lastError: { type: 'Throttled' } }] });
    await run.retry();
    await shown(run, { status: 'faulted', ...told(/^the cancel was not applied: the run had already failed/) });
    await shown(run, told(/^the event paid was not applied/));
  });
}
