import { expect, test } from 'vitest';
import { EngineError } from '../../../src/core/engine-error.ts';
import { BackgroundTask } from '../../../src/hosts/embedded/events/background-task.ts';

const unavailable = new EngineError('unavailable', 'not now');

test.each([
  ['a refusal by an engine that is closing is not logged', true, unavailable, []],
  ['a refusal by an open engine is logged', false, unavailable, ['not now. It waits']],
  ['any other failure is logged while the engine closes', true, new Error('broken'), ['broken. It waits']],
])('%s', async (_, isClosing, error, expected) => {
  const logged = [];
  const work = { isDue: () => true, step: () => Promise.reject(error) };
  const task = new BackgroundTask(work, ({ message }) => logged.push(message), 'It waits');
  task.start();
  if (isClosing) task.stop();
  await task.running;
  expect(logged).toEqual(expected);
});
