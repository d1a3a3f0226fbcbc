import { pino } from 'pino';
import type { LogLevel } from '../core/notes.ts';
import type { LogLine } from '../hosts/run-view.ts';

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
