import { once } from 'node:events';
import { createServer } from 'node:http';
import { workflow } from 'unwind/workflow';
import { onTestFinished } from 'vitest';
import { file } from '../support/engine.ts';

/** A workflow of one call of `work`, in each language. `options` are as in TypeScript. */
export const LANGUAGES = {
  'a workflow file'({ dependency, ...options } = {}) {
    const { name, ...settings } = dependency ?? {};
    const use = dependency ? `use: ${JSON.stringify({ dependencies: { [name]: settings } })}\n` : '';
    return file(
      `${use}do: ${JSON.stringify([{ work: { call: 'work', with: '${ . }', dependency: name, ...options } }])}`,
    );
  },
  TypeScript: (options) => ({ test: workflow((run, input) => run.steps.work(input, options)) }),
};

export const calling = LANGUAGES['a workflow file'];
export const retries = (count, delay = '1s') => ({ delay, limit: { attempt: { count } } });

/** Whole seconds from the end of each attempt to the start of the next. */
export const pauses = (attempts) =>
  attempts.slice(1).map(({ startedAt }, index) => secondsBetween(attempts[index].endedAt, startedAt));
export const secondsBetween = (from, to) => Math.floor((Date.parse(to) - Date.parse(from)) / 1000);

/** Serves on loopback until the test ends, and gives the URL. */
export async function serve(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
