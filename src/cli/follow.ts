import { constants } from 'node:os';
import type { RunHandle } from '../engine/run-handle.ts';
import { Failure } from '../core/failure.ts';
import type { LogLine } from '../hosts/run-view.ts';
import { adviceFor, heldAdvice } from './advice.ts';
import { EXIT } from './exit.ts';
import type { CodeOptions, HostOptions } from './options.ts';
import { formatLine, printJson } from './print.ts';

export function progressOf(id: string, verbose = false): (line: LogLine) => void {
  return (line) => {
    if (verbose || line.level !== 'debug') console.error(formatLine(line, process.stderr, id));
  };
}

/** Resolves with the first signal. A second one ends the process at once, which a run survives too. */
export function interruption(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const signals = ['SIGINT', 'SIGTERM'] as const;
    const stop = (signal: NodeJS.Signals) => {
      for (const name of signals) process.off(name, stop);
      resolve(signal);
    };
    for (const name of signals) process.on(name, stop);
  });
}

interface FollowOptions {
  options: HostOptions & CodeOptions & { virtualTime?: boolean };
  interrupted: Promise<NodeJS.Signals>;
  /** The command that carries the run on. */
  again: string;
}

const SLOW_STOP = 1000;

function sayInterrupted({ db }: HostOptions, again: string): void {
  if (db === ':memory:') console.error('\nInterrupted. The run was only in memory, and is gone.');
  else console.error(`\nInterrupted. The run is intact. To carry it on:\n  ${again}`);
  setTimeout(() => console.error('Waiting for a step to stop. A second Ctrl-C quits at once.'), SLOW_STOP).unref();
}

/** Works on a run until it stops, prints how it ended, and gives the exit status for that. */
export async function follow(run: RunHandle, { options, interrupted, again }: FollowOptions): Promise<number> {
  if ((await run.show({ detail: 'state' })).held) console.error(heldAdvice(run.id, options).join('\n  '));
  const working = run.carryOn({ virtualTime: options.virtualTime });
  const stopped = await Promise.race([working, interrupted]);
  if (stopped in constants.signals) {
    working.catch(() => {});
    sayInterrupted(options, again);
    return 128 + constants.signals[stopped as NodeJS.Signals];
  }

  const view = await run.show({ detail: 'state' });
  const advice = adviceFor(view, { ...options, wait: true });
  if (advice.length > 0)
    console.error(
      [
        '',
        `The run ${stopped === 'blocked' ? 'is blocked' : 'needs attention'}.`,
        ...advice.map((line) => `  ${line}`),
      ].join('\n'),
    );
  // The result is read in full, so that a missing key is an error and not an empty output.
  printJson(
    stopped === 'blocked'
      ? view.error
      : await run.result().catch((error: unknown) => (error instanceof Failure ? error : Promise.reject(error))),
  );
  return EXIT[stopped as keyof typeof EXIT];
}
