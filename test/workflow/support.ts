import { workflow } from 'unwind/workflow';
import { play, setUp } from '../support/engine.ts';

/** A module whose first workflow, `main`, has this body. */
export const code = (body, others = {}) => ({ main: workflow(body), ...others });

/** Steps that succeed with null, but for those in `replies`. */
const withDefaults = (replies) => ({
  ...Object.fromEntries(['a', 'b', 'c', 'd', 'undoA', 'undoB', 'undoC'].map((name) => [name, [null]])),
  ...replies,
});

export const playCode = (body, replies = {}, options = {}) =>
  play(code(body), { replies: withDefaults(replies), ...options });

/** Starts a workflow in real time. `end` gives its view once it has finished or is blocked, in whichever engine is open. */
export async function startCode(body, replies = {}, { others = {}, files = [], input = {} } = {}) {
  const world = await setUp({ workflows: [code(body, others), ...files], replies: withDefaults(replies) });
  const { id } = await world.start(input);
  const run = () => world.engine.run(id);
  return Object.assign(world, {
    run,
    send: (type, data) => run().send({ type, data }),
    deploy: (corrected) => world.reopen({ workflows: [code(corrected, others), ...files] }),
    async end(options = {}) {
      await run().carryOn(options);
      return run().show();
    },
  });
}

export const ONCE = { retry: { limit: { attempt: { count: 0 } } } };

/** A reply that succeeds just when it is told to stop. */
export const succeedsLate = (_, step) =>
  new Promise((resolve) => (step.signal.aborted ? resolve('late') : (step.signal.onabort = () => resolve('late'))));

/** Lets the test say when the steps that it waits for are in flight. */
export const go = (run) => run.receive('go');
