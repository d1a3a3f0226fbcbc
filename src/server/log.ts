import { pino } from 'pino';
import type { LogLevel } from '../core/notes.ts';
import type { LogLine } from '../hosts/run-view.ts';
import { inspectMasked } from '../steps/log-masking.ts';

/** Logs a line that is about the server, and not about a run. */
export type ServerLog = (level: LogLevel, message: string) => void;

export const serverLogTo =
  (log: (line: LogLine) => void): ServerLog =>
  (level, message) =>
    log({ at: new Date().toISOString(), level, message });

/** One JSON object a line, on stdout. */
export function jsonLog(least: LogLevel): (line: LogLine) => void {
  const logger = pino(
    {
      level: least,
      base: null,
      timestamp: false,
      messageKey: 'message',
      formatters: { level: (level) => ({ level }) },
    },
    process.stdout,
  );
  return ({ at, level, message, ...subject }) => logger[level]({ time: at, ...subject }, '%s', message);
}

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
