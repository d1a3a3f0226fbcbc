import type { LogLine } from '../hosts/run-view.ts';

/** Escapes control characters, so that users' text cannot forge a log line or send commands to a terminal. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, (sign) =>
    sign === '\n' ? '\\n' : `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export function logToStandardError({ at, level, run, task, message }: LogLine): void {
  process.stderr.write(`${printable([at, 'unwind', level, run, task, message].filter(Boolean).join(' '))}\n`);
}
