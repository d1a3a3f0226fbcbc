import type { Stored } from '../../../codec/sealer.ts';
import type { Key } from '../../../core/keys.ts';
import type { Note } from '../../../core/notes.ts';
import type { Ending } from '../../../core/state.ts';
import { runEnded } from '../../../steps/reports.ts';
import type { DrivenRun } from '../drivers/driver.ts';
import { recordEventNote } from '../events/run-events.ts';
import type { LiveRun } from './live-run.ts';

// What other runs must learn in the very commit in which it happens to this one.

/** The next run that builds a key from this business id gets a new one. */
function recordUndoneKey({ journal, runtime }: DrivenRun, shared: Key['shared']): void {
  if (shared)
    journal.alsoWrite({ apply: () => runtime.store.businessKeys.recordUndone(shared.name, shared.undone + 1) });
}

function tellParent({ info, journal, runtime: { store, time } }: DrivenRun, ending: Ending): void {
  const { parent } = info;
  if (!parent) return;
  const command = {
    kind: 'child-closed',
    operation: parent.operation,
    runId: info.id,
    ending,
    sentAt: time.now(),
  } as const;
  let sealed: Stored;
  journal.alsoWrite({
    prepare: async () => void (sealed = await store.sealCommand(parent.id, command)),
    apply() {
      const row = store.runs.byId(parent.id);
      if (row) store.addCommand(row.key, sealed);
    },
  });
}

export function followNote(run: LiveRun, note: Note): void {
  if (note.kind === 'rekeyed') recordUndoneKey(run, note.shared);
  else if (note.kind === 'key')
    run.journal.alsoWrite({ apply: () => run.runtime.store.businessKeys.change(note.change) });
  else recordEventNote(run, note);
}

export function tellOfEnding(run: DrivenRun, ending: Ending): void {
  const { info, journal, clock } = run;
  tellParent(run, ending);
  if (runEnded.hasSubscribers)
    journal.after(() => runEnded.publish({ ...ending, workflow: info.workflow, took: clock.now() - info.startedAt }));
}
