import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { PROJECT } from './folder.ts';

/** Starts a program. The process is killed when the test ends, if it is still there. */
export function startProgram(program, args, { cwd, env = {} } = {}) {
  const child = spawn(program, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  const result = once(child, 'close').then(([exit, signal]) => ({ exit, signal, ...output }));
  return {
    child,
    output,
    result,
    async printed(pattern) {
      while (!pattern.test(output.stdout + output.stderr)) {
        const ended = await Promise.race([once(child, 'output').then(() => false), result]);
        if (ended && !pattern.test(ended.stdout + ended.stderr))
          throw new Error(`it ended without printing ${pattern}:\n${ended.stderr}`);
      }
    },
  };
}

export const startNode = (args, options) => startProgram(process.execPath, args, options);

/** Starts the built command. */
export const startUnwind = (args, options) => startNode([join(PROJECT, 'dist/cli/main.js'), ...args], options);

export const unwind = (args, options) => startUnwind(args, options).result;
