import type { ActivitySnapshot, StepActivity } from '../wire/system-activities.ts';
import type { Execution } from './execution.ts';

const MOST_AT_ONCE = 200;

/** Reads what pending activities have recorded, which is gone once they are cancelled. One errand serves many. */
export class Lookout {
  private readonly wanted: { step: StepActivity; tell(sighting: ActivitySnapshot | null): void }[] = [];

  constructor(private readonly execution: Execution) {}

  look(step: StepActivity, tell: (sighting: ActivitySnapshot | null) => void): void {
    if (this.wanted.push({ step, tell }) === 1) this.lookAtAll().catch((error: unknown) => this.execution.bug(error));
  }

  private async lookAtAll(): Promise<void> {
    const { wanted } = this;
    while (wanted.length > 0) {
      const steps = wanted.slice(0, MOST_AT_ONCE).map(({ step }) => step);
      const sightings = await this.execution.errands.run('look', steps);
      for (const [index, sighting] of sightings.entries()) wanted[index]!.tell(sighting);
      wanted.splice(0, sightings.length);
    }
  }
}
