import { EventEmitter, once } from 'node:events';
import { openEngine } from 'unwind';
import { onTestFinished } from 'vitest';
import { scratchFolder } from './folder.ts';
import { scripted } from './steps.ts';

/** A workflow file named `name`, from the text that follows its `document`. */
export const file = (body, { name = 'test', metadata = {} } = {}) =>
  `document: ${JSON.stringify({ dsl: '1.0.3', namespace: 'tests', name, version: '1.0.0', metadata })}\n${body}\n`;

/** Gathers an engine's log. A line is logged once it is on disk, so `logged` is a signal to wait on. */
export function gatheredLog() {
  const lines = [];
  const events = new EventEmitter().setMaxListeners(0);
  return {
    lines,
    log(line) {
      lines.push(line);
      events.emit('line');
    },
    async logged(pattern, times = 1) {
      while (lines.filter(({ message }) => pattern.test(message)).length < times) await once(events, 'line');
    },
  };
}

/**
 * An engine on a database of its own, closed when the test ends. Each of `workflows` is the text of a workflow file, or
 * an object of TypeScript workflows. `reopen` closes the engine and opens another, with any of this changed, or with
 * `paths` of files and folders. Paths hold only for the engine that they are given to.
 */
export async function setUp({ workflows = [], replies = {}, paths: firstPaths, ...options } = {}) {
  const folder = scratchFolder();
  const script = scripted(replies);
  const { log, lines, logged } = gatheredLog();
  const db = folder.path('runs.db');

  async function open({ workflows: given = workflows, paths = [], ...changes } = {}) {
    const sources = [given]
      .flat()
      .map((one, index) => (typeof one === 'string' ? folder.write(`${index}.yaml`, one) : one));
    const engine = await openEngine({
      db,
      workflows: [...sources, ...paths],
      steps: script.steps,
      log,
      ...options,
      ...changes,
    });
    onTestFinished(() => engine.close({ grace: 0 }));
    return engine;
  }

  const world = {
    ...script,
    folder,
    db,
    lines,
    logged,
    open,
    engine: await open({ paths: firstPaths }),
    async reopen(changes) {
      await world.engine.close({ grace: 0 });
      return (world.engine = await open(changes));
    },
    /** Starts the first workflow. */
    start: (input = {}, start = {}) => world.engine.start(world.engine.workflows[0], input, start),
  };
  return world;
}

/** Runs a workflow under virtual time until it ends or blocks, and gives its view beside the record of calls. */
export async function play(workflows, { input, ...options } = {}) {
  const world = await setUp({ workflows, ...options });
  const run = await world.start(input, { virtualTime: true });
  await run.carryOn();
  return { ...world, run, ...(await run.show()) };
}
