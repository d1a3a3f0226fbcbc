import { randomUUID } from 'node:crypto';
import type { Ending, RunEvent } from '../../../core/state.ts';
import { Announcer } from '../../events/lifecycle.ts';
import type { Entry } from '../../journal/entries.ts';
import type { DrivenRun } from '../drivers/driver.ts';
import type { Drivers } from '../drivers/drivers.ts';
import { StepDriver } from '../drivers/step.ts';

/** A run, as its lifecycle events need it. */
export interface AnnouncedRun extends Pick<DrivenRun, 'runtime' | 'info' | 'journal' | 'clock'> {
  readonly drivers: Drivers;
  readonly ending: Ending | undefined;
  readonly isSuspended: boolean;
}

/** Puts a run's lifecycle events into the outbox, in the commit that records what they tell of. */
export function announcing(run: AnnouncedRun, openTasks: () => Iterable<string> | undefined): (entry: Entry) => void {
  const { clock, runtime } = run;
  const send = (event: RunEvent) =>
    run.journal.addEffect(async () => ({ kind: 'add-to-outbox', ...(await runtime.records.sealEvent(event)) }));
  const announcer = new Announcer(run.info, { now: () => clock.now(), newId: randomUUID, send });

  return (entry) => {
    if (entry.t === 'note') announcer.noted(entry.note);
    else if (entry.t === 'start' && !entry.state) announcer.started();
    else if (entry.t === 'close' && !run.ending) announcer.ended(entry.ending);
    else if (entry.t === 'command' && entry.command.kind === (run.isSuspended ? 'resume' : 'suspend'))
      announcer.held(!run.isSuspended, openTasks());
    else if (entry.t === 'attempt-failed' && entry.retryAt !== undefined) {
      const driver = run.drivers.get(entry.id);
      if (driver instanceof StepDriver) announcer.retried(driver.operation.request.task);
    }
  };
}
