import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend } from '../hosts/backend.ts';
import type { DueRuns } from '../hosts/run-view.ts';
import type { ServerLog } from './log.ts';

const POLL_INTERVAL = 5000;

/** Finds runs that are due and that no process takes up. They have no error, so nothing else would show them. */
export class Stalls {
  /** A backlog that is being worked off does not count, since its first run changes between polls. */
  found: DueRuns[] = [];

  constructor(
    private readonly backend: Backend,
    private readonly log: ServerLog,
  ) {}

  async watch(until: AbortSignal): Promise<void> {
    let before: DueRuns[] = [];
    do {
      // An unreadable store is reported by its own metric.
      const due = (await this.backend.due?.().catch(() => before)) ?? [];
      this.note(due.filter(({ first }) => before.some((earlier) => earlier.first === first)));
      before = due;
    } while (await sleep(POLL_INTERVAL, true, { signal: until }).catch(() => false));
  }

  private note(stalled: DueRuns[]): void {
    for (const { workflow, count } of stalled)
      if (!this.found.some((known) => known.workflow === workflow))
        this.log('error', `runs of ${workflow} are due, and no process is taking them up: ${count}`);
    this.found = stalled;
  }
}
