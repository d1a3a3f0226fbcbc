import { EngineError } from '../../../core/engine-error.ts';
import type { LoadedWorkflow, RedriveOptions } from '../../backend.ts';
import { describeProblem } from '../../run-view.ts';
import { describeBug } from '../../journal/bugs.ts';
import { type Entry, isBase } from '../../journal/entries.ts';
import { redriveEntries } from '../../replay/redrive.ts';
import { viewOf } from '../../journal/view.ts';
import { replayCopy } from '../running/reading.ts';
import type { Runtime } from '../running/runtime.ts';
import { type RunRow, summaryOf, valuesToUpdate } from '../storage/runs.ts';
import { renewFailedKey } from './new-key.ts';

// What an operator does to a run that has stopped, without a process to carry it out.

/** Adds to the journal of a run with no owner, and leaves it for one to pick up. False if it has an owner, or has moved on. */
export async function append(
  { store, committer, time }: Runtime,
  row: RunRow,
  lastSeq: number,
  entries: Entry[],
  definition?: string,
): Promise<boolean> {
  const sealed = await store.sealRow(row.id, lastSeq + 1, entries);
  const standing = { status: 'pending', errorType: null, attention: 0, retryingSince: null, cause: null } as const;
  return committer.write((rows) => {
    if (!store.runs.claim(row.key, lastSeq, null)) return false;
    rows.add(row.key, sealed);
    if (definition) store.runs.pin(row.key, definition);
    store.runs.update(
      row.key,
      valuesToUpdate({
        ...row,
        ...standing,
        owner: null,
        wakeAt: 0,
        updatedAt: time.now(),
        base: entries.some(isBase) ? sealed.seq : row.base,
      }),
    );
    return true;
  });
}

async function appendOrRefuse(...[runtime, row, ...rest]: Parameters<typeof append>): Promise<void> {
  if (!(await append(runtime, row, ...rest)))
    throw new EngineError(
      'conflict',
      `a process is working on the run ${JSON.stringify(row.id)}: try again when it has stopped`,
    );
}

export async function redrive(runtime: Runtime, row: RunRow, options: RedriveOptions): Promise<void> {
  const { entries, lastSeq } = await runtime.store.history(row);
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
  await appendOrRefuse(runtime, row, lastSeq, [...renewed, ...redriven]);
}

export async function move(
  runtime: Runtime,
  row: RunRow,
  { program, pinned, file }: LoadedWorkflow,
  note: string | undefined,
): Promise<void> {
  const { execution, lastSeq, latest } = await replayCopy(runtime.store, row, program);
  const refuse = (reason: string) =>
    new EngineError('conflict', `the run ${JSON.stringify(row.id)} cannot go on with ${file}: ${reason}`);
  if (execution.stop?.kind === 'bug') throw refuse(describeProblem(describeBug(execution.stop.error).error));
  const undos = [...execution.run.state.undos];
  for (const { reference } of execution.run.state.segments) {
    const { row: seq } = reference as { row: number };
    const { entries } = await runtime.store.history(row, { from: seq, to: seq });
    undos.push(...entries.flatMap((entry) => (entry.t === 'segment' ? entry.undos : [])));
  }
  const lost = undos.find(
    ({ work }) => 'pointer' in work && !work.origin && !pinned!.definition.undos.has(work.pointer),
  );
  if (lost) throw refuse(`the run has an undo for ${lost.task}, and the file has none there`);
  await appendOrRefuse(
    runtime,
    row,
    lastSeq,
    [{ t: 'moved', at: Math.max(latest, runtime.time.now()), definition: pinned!.hash, note }],
    pinned!.hash,
  );
}
