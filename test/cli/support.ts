import { exec } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { startUnwind } from '../support/command.ts';
import { scratchFolder } from '../support/folder.ts';

/** Each step notes its call, then behaves as the file named after it says. */
const STEPS_MODULE = `
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { Failure } from 'unwind';

const step = (name) => async (input, { signal }) => {
  appendFileSync('calls', name + '\\n');
  const mood = existsSync(name) && readFileSync(name, 'utf8');
  if (mood === 'refuses') throw new Failure({ type: 'Refused', status: 422, detail: input.text, retryable: false });
  if (mood === 'is down') throw new Failure({ type: 'Down', status: 503 });
  if (mood === 'waits') await (console.error('inside ' + name), once(signal, 'abort').then(() => signal.throwIfAborted()));
  if (mood === 'hangs') await new Promise(() => console.error('inside ' + name));
  return { did: name };
};
export const [charge, refund, ship] = ['charge', 'refund', 'ship'].map(step);
`;

export const workflowFile = (name, tasks) =>
  `document: { dsl: 1.0.0, namespace: test, name: ${name}, version: 1.0.0, metadata: { onBug: block } }\ndo:\n${tasks.map((task) => `  - ${task}\n`).join('')}`;

const FILES = {
  calls: '',
  'steps.mjs': STEPS_MODULE,
  'echo.yaml': workflowFile('echo', ["echo: { set: '${ . }' }"]),
  'order.yaml': workflowFile('order', [
    'charge: { call: charge, undo: [refund: { call: refund }] }',
    "ship: { call: ship, with: '${ $workflow.input }', retry: { delay: 1h } }",
  ]),
};

export const STEPS = ['--steps', 'steps.mjs'];

/** A user's folder, with a steps module and some workflows. */
export function openProject(files = {}) {
  const { root, path, write } = scratchFolder({ ...FILES, ...files });
  const start = (args, env = {}) => startUnwind(args, { cwd: root, env });
  const unwind = (...args) => start(args).result;
  return {
    path,
    write,
    start,
    unwind,
    mend: (...steps) => steps.forEach((step) => rmSync(path(step))),
    calls: () => readFileSync(path('calls'), 'utf8').split('\n').filter(Boolean),
    show: async (id) => JSON.parse((await unwind('show', '--json', '--', id)).stdout),

    /** Gives the command, and Ctrl-C once it has printed `pattern`. */
    async interrupt(args, pattern) {
      const running = start(args);
      await running.printed(pattern);
      running.child.kill('SIGINT');
      return running.result;
    },

    /** Pastes into a shell the command in `text` that matches `pattern`, with its placeholders filled in. */
    paste(text, pattern, placeholders = {}) {
      const line = text.split('\n').find((one) => /^\s+node /.test(one) && pattern.test(one));
      if (!line) throw new Error(`no command matches ${pattern} in:\n${text}`);
      const filled = line.replace(/\b[A-Z][A-Z-]+\b/g, (word) => placeholders[word] ?? word);
      return new Promise((resolve) =>
        exec(filled, { cwd: root, shell: 'bash' }, (error, stdout, stderr) =>
          resolve({ exit: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
        ),
      );
    },
  };
}
