// Starting an id again is harmless if it asks for the same run, and an error if not.
import { EngineError } from '../../../core/engine-error.ts';
import { conflictOver } from '../../../core/run-id.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { StoredRun } from '../../../store/rows.ts';
import type { Records } from '../storage/records.ts';
import { readInfo } from './reading.ts';

type Start = Pick<RunInfo, 'workflow' | 'input' | 'given'>;

export function refuseIfDifferent(id: string, known: Start, wanted: Start): void {
  const conflict = conflictOver(id, known, wanted);
  if (conflict) throw new EngineError('conflict', conflict);
}

/** Gives the run that has the id. */
export async function refuseIfStoredDiffers(records: Records, id: string, wanted: Start): Promise<StoredRun> {
  const row = await records.find(id);
  const known =
    row.workflow === wanted.workflow ? await readInfo(records, row) : { workflow: row.workflow, input: null };
  refuseIfDifferent(id, known, wanted);
  return row;
}
