import { writeSync } from 'node:fs';
import { inspectMasked } from '../steps/log-masking.ts';

export const EXIT = { ok: 0, findings: 1, usage: 2, completed: 0, faulted: 1, cancelled: 3, blocked: 4 } as const;

/** A steps module may hold a pool or a timer open, which would keep the process alive. */
export async function exitOnceWritten(): Promise<never> {
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  process.exit();
}

/** Node's own status for an uncaught error. */
const UNCAUGHT = 1;

/** Ends the process as Node would, but Node would print the error with every credential that it holds. */
export function maskUncaughtErrors(): void {
  process.on('uncaughtException', (error) => {
    // If the steps module has its own listener, Node would neither print nor exit.
    if (process.listenerCount('uncaughtException') > 1) return;
    try {
      writeSync(process.stderr.fd, `${inspectMasked(error)}\n`);
    } finally {
      process.exit(UNCAUGHT);
    }
  });
}
