import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend } from '../hosts/backend.ts';
import type { DueRuns } from '../hosts/run-view.ts';
import type { Say } from './log.ts';

const LOOK_EVERY = 5000;

/** Finds runs that are due and that no process takes up. They have no error, so nothing else would show them. */
export class Stalls {
  /** A backlog that is being worked off is not among them, since its first run changes. */
  found: DueRuns[] = [];

  constructor(
    private readonly backend: Backend,
    private readonly say: Say,
  ) {}

  async keepUp(until: AbortSignal): Promise<void> {
    let before: DueRuns[] = [];
    do {
      // A store that cannot be read has its own alarm.
      const due = (await this.backend.due?.().catch(() => before)) ?? [];
      this.note(due.filter(({ first }) => before.some((earlier) => earlier.first === first)));
      before = due;
    } while (await sleep(LOOK_EVERY, true, { signal: until }).catch(() => false));
  }

  private note(stalled: DueRuns[]): void {
    for (const { workflow, count } of stalled)
      if (!this.found.some((known) => known.workflow === workflow))
        this.say('error', `runs of ${workflow} are due, and no process is taking them up: ${count}`);
    this.found = stalled;
  }
}
