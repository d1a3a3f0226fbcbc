import type { Stored } from '../../../codec/sealer.ts';
import type { Key } from '../../../core/keys.ts';
import type { Ending } from '../../../core/state.ts';
import type { DrivenRun } from '../drivers/driver.ts';

// What other runs must learn in the very commit in which it happens to this one.

/** The next run that builds a key from this business id gets a new one. */
export function recordUndoneKey({ journal, runtime }: DrivenRun, shared: Key['shared']): void {
  if (shared) journal.alsoWrite({ apply: () => runtime.store.recordUndone(shared.name, shared.undone + 1) });
}

export function tellParent({ info, journal, runtime: { store, time } }: DrivenRun, ending: Ending): void {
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
