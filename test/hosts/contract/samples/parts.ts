import { Failure, workflow } from 'unwind/workflow';

const ONCE = { retry: { limit: { attempt: { count: 0 } } } };

export const payout = workflow(async (run, { seller, waits }) => {
  await run.steps.pay({ seller }, { undo: { step: 'reverse', with: ({ input }) => input } });
  if (waits) await run.receive('go');
  return `paid ${seller}`;
});

export const subscription = workflow(async (run, { month = 1 }) => {
  if (month === 1) await run.steps.hold({}, { undo: 'free' });
  await run.scope(
    async (run) => {
      await run.child('payout', { seller: month });
      if (month === 2) await run.steps.linger();
    },
    { final: true },
  );
  await run.steps.mail({}, ONCE).catch(() => {});
  await run.sleepUntil(new Date(run.now() - 1));
  return run.continueAsNew({ month: month + 1 });
});

export const crashesAfterFinal = workflow(async (run) => {
  await run.steps.hold({}, { undo: 'free' });
  await run.scope(
    async (run) => [await run.child('payout', { seller: 1 }), await run.steps.pay({}, { undo: 'reverse' })],
    { final: true },
  );
  throw new TypeError('a bug');
});

export const batch = workflow(async (run, { sellers, waits }) => {
  const paid = await run.map(sellers, (run, id) => run.child('payout', { seller: id, waits }, { id }), {
    concurrency: 2,
  });
  await run.steps.summary(paid);
  return paid;
});

export const starter = workflow(async (run, { id }) => {
  const start = (seller) => run.start('payout', { seller, waits: true }, { id });
  const data = [await start(1), await start(1), await start(2).catch((error) => error.status)];
  throw new Failure({ type: 'Stop', data });
});
