import { workflow } from 'unwind/workflow';

export const coded = workflow(async (run, { waits }) => {
  await run.steps.reserve({}, { undo: 'release' });
  await run.steps.charge({}, { retry: { delay: '1h' }, undo: { step: 'refund', after: 'attempt' } });
  if (waits === 'timer') await run.sleep('3d');
  if (waits === 'event') await run.receive('reviewed');
  return run.steps.ship();
});

export const parent = workflow((run) => run.child('order', { waits: 'timer' }));
