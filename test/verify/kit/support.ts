import { openTestEngine } from 'unwind/testing';
import { onTestFinished } from 'vitest';
import { file } from '../../support/engine.ts';
import { scratchFolder } from '../../support/folder.ts';

export const START = '2030-01-01T00:00:00.000Z';

/** A test engine on the text of a workflow file, which is named `test`, or on an object of TypeScript workflows. */
export async function kit(workflow, options = {}) {
  const source = typeof workflow === 'string' ? scratchFolder().write('test.yaml', file(workflow)) : workflow;
  const engine = await openTestEngine({ workflows: [source], now: START, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

export const tasksOf = (engine) => engine.calls.map(({ task }) => task);

/** Seconds from the start. */
export const timesOf = (calls) => calls.map(({ at }) => (Date.parse(at) - Date.parse(START)) / 1000);
