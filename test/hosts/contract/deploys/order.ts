import { workflow } from 'unwind/workflow';

export const orderAt = (cents) =>
  workflow(async (run, { undo, retries = 1 }) => {
    const undos = {
      facts: 'refund',
      input: { step: 'refund', with: ({ input }) => input },
      output: { step: 'refund', with: ({ output }) => output.id },
      closure: { step: 'refund', with: ({ output }) => ({ id: output.id, cents }) },
      attempt: { step: 'refund', after: 'attempt', with: () => ({ cents }) },
    };
    const retry = { delay: '1h', limit: { attempt: { count: retries } } };
    await run.steps.charge({ cents }, { retry, undo: undos[undo] });
    await run.receive('go', { timeout: '1h' });
    await run.steps.ship({});
  });

export const waitingWith = (options) =>
  workflow(options, async (run) => {
    await run.steps.charge({});
    return run.receive('go');
  });
