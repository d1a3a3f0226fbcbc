import { EngineError } from '../../../core/engine-error.ts';
import { pendingColumns, type StoredRun } from '../../../store/rows.ts';
import type { LoadedWorkflow, RedriveOptions } from '../../backend.ts';
import type { Receipt } from '../../commands.ts';
import { describeBug } from '../../journal/bugs.ts';
import { type Entry, isBase, receiptsIn } from '../../journal/entries.ts';
import { viewOf } from '../../journal/view.ts';
import { redriveEntries } from '../../replay/redrive.ts';
import { describeProblem } from '../../run-view.ts';
import { readUndos, replayCopy } from '../running/reading.ts';
import type { Runtime } from '../running/runtime.ts';
import { summaryOf } from './lists.ts';
import { renewFailedKey } from './new-key.ts';

// What an operator does to a run that has stopped, without a process to carry it out.

/** Adds to the journal of a run with no owner, and leaves it for one to pick up. False if it has an owner, or has moved on. */
export async function append(
  { records, committer, time }: Runtime,
  { id, key, base, lastSeq }: StoredRun,
  entries: Entry[],
  definition?: string,
): Promise<boolean> {
  const row = await records.sealRow(id, lastSeq + 1, entries);
  const columns = pendingColumns(entries.some(isBase) ? row.seq : base, time.now());
  return committer.apply({ kind: 'amend', key, lastSeq, row, columns, definition, wakeAt: 0 });
}

async function appendOrRefuse(...[runtime, row, ...rest]: Parameters<typeof append>): Promise<void> {
  if (!(await append(runtime, row, ...rest)))
    throw new EngineError(
      'conflict',
      `a process is working on the run ${JSON.stringify(row.id)}: try again when it has stopped`,
    );
}

export async function redrive(runtime: Runtime, row: StoredRun, options: RedriveOptions): Promise<void> {
  const { entries } = await runtime.records.history(row, 0, row.lastSeq);
  // Another server may have served the same request since the receipts were read.
  if (receiptsIn(entries).some(({ key }) => key === options.receipt?.key)) return;
  const { error, status, incidents } = viewOf(
    summaryOf(row),
    {
      entries,
      encoded: false,
      owned: false,
      heartbeats: new Map(),
    },
    'state',
  );
  // The engine checked this too, but another operator may have come first.
  if (!error || !(status === 'faulted' || incidents.some(({ kind }) => kind === 'past-commit'))) {
    throw new EngineError('conflict', `the run ${JSON.stringify(row.id)} is ${status}, and has nothing to redrive`);
  }
  const renewed = options.newKey ? [await renewFailedKey(runtime, entries, error)] : [];
  const redriven = redriveEntries([...entries, ...renewed], { error, ...options }, runtime.time.now());
  await appendOrRefuse(runtime, row, [...renewed, ...redriven]);
}

export async function move(
  runtime: Runtime,
  row: StoredRun,
  { program, pinned, file }: LoadedWorkflow,
  note: string | undefined,
  receipt: Receipt | undefined,
): Promise<void> {
  const { execution, latest } = await replayCopy(runtime.records, row, program);
  const refuse = (reason: string) =>
    new EngineError('conflict', `the run ${JSON.stringify(row.id)} cannot go on with ${file}: ${reason}`);
  if (execution.stop?.kind === 'bug') throw refuse(describeProblem(describeBug(execution.stop.error).error));
  const undos = await readUndos(runtime.records, row, execution.run.state);
  const lost = undos.find(
    ({ work }) => 'pointer' in work && !work.origin && !pinned!.definition.undos.has(work.pointer),
  );
  if (lost) throw refuse(`the run has an undo for ${lost.task}, and the file has none there`);
  await appendOrRefuse(
    runtime,
    row,
    [{ t: 'moved', at: Math.max(latest, runtime.time.now()), definition: pinned!.hash, note, receipt }],
    pinned!.hash,
  );
}
