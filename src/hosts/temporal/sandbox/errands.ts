import { scheduleActivity, scheduleLocalActivity } from '@temporalio/workflow';
import { ERRAND, type Errands } from '../wire/errands.ts';

type Outcome<Name extends keyof Errands> = ReturnType<Errands[Name]>;

const OPTIONS = { startToCloseTimeout: '30s', retry: { initialInterval: '200ms', maximumInterval: '1m' } } as const;

/** Runs errands as local activities, which cost one event, and need no slot that a stuck step could be holding. */
export class Runner {
  private last: Promise<unknown> | undefined;
  private unfinished = 0;

  get isBusy(): boolean {
    return this.unfinished > 0;
  }

  /** One at a time, since a replay could hand over together the results that came apart. */
  run<Name extends keyof Errands>(name: Name, ...args: Parameters<Errands[Name]>): Outcome<Name> {
    const start = () => scheduleLocalActivity(ERRAND + name, args, OPTIONS);
    const errand = this.unfinished++ === 0 ? start() : this.last!.then(start);
    return (this.last = errand.then((result) => (this.unfinished--, result))) as Outcome<Name>;
  }

  /** For a result so large that it needs a workflow task to itself. */
  fetch<Name extends keyof Errands>(name: Name, ...args: Parameters<Errands[Name]>): Outcome<Name> {
    return scheduleActivity(ERRAND + name, args, OPTIONS) as Outcome<Name>;
  }

  async finish(): Promise<void> {
    while (this.isBusy) await this.last;
  }
}
