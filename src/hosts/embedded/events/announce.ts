import { randomUUID } from 'node:crypto';
import type { RunEvent } from '../../../core/state.ts';
import { Announcer } from '../../events/lifecycle.ts';
import type { Entry } from '../../journal/entries.ts';
import { StepDriver } from '../drivers/step.ts';
import type { LiveRun } from '../running/live-run.ts';
import type { SealedEvent } from '../storage/events.ts';

/** Puts a run's lifecycle events into the outbox, in the commit that records what they tell of. */
export function announcing(run: LiveRun, openTasks: () => Iterable<string> | undefined): (entry: Entry) => void {
  const { journal, clock, runtime } = run;
  function send(event: RunEvent): void {
    let sealed: SealedEvent;
    journal.alsoWrite({
      prepare: async () => void (sealed = await runtime.store.events.seal(event)),
      apply: () => runtime.store.outbox.add(sealed),
    });
  }
  const announcer = new Announcer(run.info, { now: () => clock.now(), newId: randomUUID, send });

  return (entry) => {
    if (entry.t === 'note') announcer.noted(entry.note);
    else if (entry.t === 'start' && !entry.state) announcer.started();
    else if (entry.t === 'close' && !run.ending) announcer.ended(entry.ending);
    else if (entry.t === 'command' && entry.command.kind === (run.suspended ? 'resume' : 'suspend'))
      announcer.held(!run.suspended, openTasks());
    else if (entry.t === 'attempt-failed' && entry.retryAt !== undefined) {
      const driver = run.drivers.get(entry.id);
      if (driver instanceof StepDriver) announcer.retried(driver.operation.request.task);
    }
  };
}
