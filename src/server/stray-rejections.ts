import { inspectMasked } from '../steps/log-masking.ts';
import type { ServerLog } from './log.ts';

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
