import type { ActivitySnapshot, StepActivity } from '../wire/system-activities.ts';
import type { SystemActivityRunner } from './system-activities.ts';

const MOST_AT_ONCE = 200;

/** Reads the heartbeat details of pending activities, which the server drops when it cancels them. Reads are batched. */
export class PendingActivityReader {
  private readonly waiting: { step: StepActivity; done(snapshot: ActivitySnapshot | null): void }[] = [];

  constructor(
    private readonly system: Pick<SystemActivityRunner, 'runLocal'>,
    private readonly bug: (error: unknown) => void,
  ) {}

  read(step: StepActivity, done: (snapshot: ActivitySnapshot | null) => void): void {
    if (this.waiting.push({ step, done }) === 1) this.readAll().catch(this.bug);
  }

  private async readAll(): Promise<void> {
    const { waiting } = this;
    while (waiting.length > 0) {
      const steps = waiting.slice(0, MOST_AT_ONCE).map(({ step }) => step);
      const snapshots = await this.system.runLocal('look', steps);
      for (const [index, snapshot] of snapshots.entries()) waiting[index]!.done(snapshot);
      waiting.splice(0, snapshots.length);
    }
  }
}
