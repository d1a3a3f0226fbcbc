import type { LogLevel } from '../core/notes.ts';
import type { LogLine } from '../hosts/run-view.ts';
import { inspectMasked } from '../steps/log-masking.ts';

/** Logs a line that is about the server, and not about a run. */
export type ServerLog = (level: LogLevel, message: string) => void;

export const serverLogTo =
  (log: (line: LogLine) => void): ServerLog =>
  (level, message) =>
    log({ at: new Date().toISOString(), level, message });

/** The error's name and stack frames, without the message, which may hold user data. */
function stackWithoutMessage(reason: unknown): string {
  if (!(reason instanceof Error)) return 'it is not an Error';
  const frames = reason.stack?.replace(reason.message, '').match(/^ +at .*/gm) ?? [];
  return [reason.name, ...frames].join('\n');
}

/**
 * Logs unhandled rejections. Node would otherwise exit when a step forgets to await a promise, and again each time that
 * the step is resumed.
 */
export function logStrayRejections(log: ServerLog, hidesData: boolean): void {
  process.on('unhandledRejection', (reason) => {
    log(
      'error',
      `a promise that nothing awaits was rejected: ${hidesData ? stackWithoutMessage(reason) : inspectMasked(reason)}`,
    );
  });
}
