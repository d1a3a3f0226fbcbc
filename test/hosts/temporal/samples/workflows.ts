import { workflow } from 'unwind/workflow';

export const basket = workflow(async (run, { round }) => {
  const items = [];
  run.onQuery('items', () => items);
  run.onUpdate('add', (item) => items.push(item), {
    validate(item) {
      if (typeof item !== 'string') throw new Error('an item is text');
    },
  });
  await run.receive('close');
  run.log.info('closing', { round });
  await run.steps.reserve(items, { undo: 'release' });
  return round === 0 ? run.continueAsNew({ round: 1 }) : run.steps.ship();
});

export const deliver = workflow(async (run) => {
  await run.steps.reserve({}, { undo: 'release' });
  return run.steps.ship({}, { readOnly: true });
});

export const parent = workflow(async (run) => {
  await run.child('pay');
  return run.child('deliver');
});

export const race = workflow((run) => {
  let early = run.sleep('5s').then(() => 'early');
  for (let hops = 0; hops < 50; hops++) early = early.then((same) => same);
  return Promise.race([run.sleep('5200ms').then(() => 'late'), early]);
});

/** The loser is cancelled in the workflow task that started it, while two local activities store the tags. */
export const unsent = workflow(async (run, { loser }) => {
  await run.race(
    (run) =>
      loser === 'child' ? run.child('deliver') : run.steps.reserve({}, { undo: { step: 'release', after: 'attempt' } }),
    async (run) => {
      for (let hops = 0; hops < 50; hops++) await Promise.resolve();
      run.tag({ first: 1 });
      run.tag({ second: 2 });
    },
  );
  await run.steps.ship();
  await run.receive('close');
});
