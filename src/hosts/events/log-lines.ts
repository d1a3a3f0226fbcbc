import type { RunEvent } from '../../core/state.ts';
import type { LogLine } from '../run-view.ts';

/** The expression's error is left out, since it would quote the event's data. */
export const filterFailed = (run: string | undefined, where: string, { type }: RunEvent): LogLine => ({
  at: new Date().toISOString(),
  level: 'warn',
  run,
  message: `an expression in the filter of ${where} failed on a published event of the type ${JSON.stringify(type)}, so that event did not match`,
});

export const eventsDropped = (workflow: string, why: string): LogLine => ({
  at: new Date().toISOString(),
  level: 'error',
  message: `events that were to start ${workflow} are dropped: ${why}`,
});

const warning = (message: string): LogLine => ({ at: new Date().toISOString(), level: 'warn', message });

export const scheduleStopped = (workflow: string, file: string): LogLine =>
  warning(`the schedule of ${workflow} has stopped, because the workflow is no longer in ${file}`);

/** `which` names the skipped times, and `why` gives the reason. */
export const timesSkipped = (workflow: string, which: string, why: string): LogLine =>
  warning(`the schedule of ${workflow} skipped ${which}: ${why}`);
