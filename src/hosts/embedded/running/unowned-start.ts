import { firstLock, LOCK_CHANGE, requestFor } from '../../../core/lock.ts';
import type { RunInfo } from '../../../core/state.ts';
import { pendingColumns } from '../../../store/rows.ts';
import type { RunBatch } from '../../../store/writes.ts';
import type { Entry } from '../../journal/entries.ts';
import type { Writer } from '../storage/committer.ts';
import { tagEffect } from '../storage/tags.ts';
import type { Runtime } from './runtime.ts';

async function firstBatch({ records }: Runtime, info: RunInfo, lockKey: string | undefined): Promise<RunBatch> {
  const { id, workflow, startedAt } = info;
  const entries: Entry[] = [
    { t: 'start', info },
    { t: 'begin', at: startedAt, unseen: true },
  ];
  const effects: NonNullable<RunBatch['effects']> = info.tags
    ? [await tagEffect(records.sealer, id, info.tags, true)]
    : [];
  // Workers take such runs up in any order, so the run gets its place in the lock's queue now.
  if (lockKey !== undefined) {
    const note = requestFor(info, firstLock(info, lockKey));
    entries.push({ t: 'change', name: LOCK_CHANGE }, { t: 'note', note });
    effects.push({ kind: 'change-locks', changes: [note.request], now: startedAt });
  }
  return {
    run: { id, workflow, definition: null, startedAt },
    row: await records.sealRow(id, 0, entries),
    columns: pendingColumns(0, startedAt),
    effects,
    release: { wakeAt: 0, wakesForCommands: true },
  };
}

/** Stores a run whose code this process lacks, as due and with no owner. Resolves with false if its id is taken. */
export function storeUnowned(runtime: Runtime, info: RunInfo, lockKey: string | undefined): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const writer: Writer = {
      takeWrite: () => ({
        writer,
        seal: () => firstBatch(runtime, info, lockKey),
        committed: (result) => resolve(result!.status === 'ok'),
      }),
      giveUp: (error) => (reject(error), true),
    };
    runtime.committer.add(writer);
  });
}
