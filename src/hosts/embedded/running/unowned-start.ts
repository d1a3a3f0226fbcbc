import type { RunInfo } from '../../../core/state.ts';
import { pendingColumns } from '../../../store/rows.ts';
import type { Entry } from '../../journal/entries.ts';
import type { Writer } from '../storage/committer.ts';
import { tagEffect } from '../storage/tags.ts';
import type { Runtime } from './runtime.ts';

/** Stores a run whose code this process lacks, as due and with no owner. Resolves with false if its id is taken. */
export async function storeUnowned({ records, committer }: Runtime, info: RunInfo): Promise<boolean> {
  const { id, workflow, startedAt } = info;
  const entries: Entry[] = [
    { t: 'start', info },
    { t: 'begin', at: startedAt, unseen: true },
  ];
  const batch = {
    run: { id, workflow, definition: null, startedAt },
    row: await records.sealRow(id, 0, entries),
    columns: pendingColumns(0, startedAt),
    effects: info.tags && [await tagEffect(records.sealer, id, info.tags, true)],
    release: { wakeAt: 0, wakesForCommands: true },
  };
  return new Promise((resolve, reject) => {
    const writer: Writer = {
      takeWrite: () => ({ writer, seal: () => batch, committed: (result) => resolve(result!.status === 'ok') }),
      giveUp: (error) => (reject(error), true),
    };
    committer.add(writer);
  });
}
