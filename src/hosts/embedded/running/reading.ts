import { EngineError } from '../../../core/engine-error.ts';
import type { Program } from '../../../core/run.ts';
import type { Ending, RunInfo } from '../../../core/state.ts';
import { definitionOf, programOf, undoForChild } from '../../../dsl/program.ts';
import { isFinished } from '../../run-view.ts';
import { type Entry, isBase, sinceBase } from '../../journal/entries.ts';
import { replay, type Replayed } from '../../replay/replay.ts';
import { IN_PROCESS } from '../containment/container.ts';
import type { RunRow } from '../storage/runs.ts';
import type { Store } from '../storage/store.ts';
import { reopened } from './late-commands.ts';
import type { Runtime } from './runtime.ts';

// Reading a run back from the database. Nothing here writes.

export function rowOf(store: Store, id: string): RunRow {
  const row = store.runs.byId(id);
  if (row) return row;
  const removed = store.runs.removed(id);
  if (!removed) throw new EngineError('not-found', `there is no run ${JSON.stringify(id)} in ${store.db.name}`);
  const ending = `was ${removed.status} at ${new Date(removed.endedAt).toISOString()}`;
  throw new EngineError(
    'removed',
    `the run ${JSON.stringify(id)} ${ending} and has since been removed. Its id cannot be used again`,
  );
}

export async function readInfo(store: Store, row: RunRow): Promise<RunInfo> {
  const [start] = (await store.history(row, { from: 0, to: 0 })).entries;
  return (start as Extract<Entry, { t: 'start' }>).info;
}

export async function readEnding(store: Store, row: RunRow): Promise<Ending | undefined> {
  if (!isFinished(row.status)) return undefined;
  const { entries } = await store.history(row, { from: row.base, to: row.base });
  return entries.findLast((entry) => entry.t === 'close')?.ending;
}

/** A TypeScript run that has ended is repaired from its data alone, and one that restarted while going back is undone so. */
const ENDED_PROGRAM: Program = { main: () => Promise.reject(new Error('the run has ended')), undoTask: undoForChild };

async function isGoingBack(store: Store, row: RunRow): Promise<boolean> {
  const { entries } = await store.history(row, { from: row.base, to: row.base });
  return entries.findLast(isBase)?.state?.failing !== undefined;
}

/** The code that a run goes on with, unless that is a TypeScript workflow which this process does not have. */
export async function programFor({ store, workflows }: Runtime, row: RunRow): Promise<Program | undefined> {
  const loaded = workflows.get(row.workflow);
  if (loaded && loaded.pinned?.hash === (row.definition ?? undefined)) return loaded.program;
  if (row.definition === null)
    return isFinished(row.status) || (await isGoingBack(store, row)) ? ENDED_PROGRAM : undefined;
  return programOf(definitionOf(row.definition, await store.definitions.read(row.definition)));
}

/** The run's history from its last base on. */
export async function readRecent(
  store: Store,
  row: RunRow,
): Promise<{ entries: Entry[]; lastSeq: number; base: number }> {
  const { entries, rows, lastSeq } = await store.history(row, { from: row.base });
  const recent = sinceBase(entries);
  const isOver = recent[0]?.t === 'close' && !recent[0].state;
  const reopening = isOver ? await reopened(store, row) : undefined;
  return { entries: reopening ?? recent, lastSeq, base: rows[entries.findLastIndex(isBase)]! };
}

export function infoIn([base]: Entry[], row: RunRow): RunInfo | undefined {
  const info = base && isBase(base) ? base.info : undefined;
  return info && { ...info, definition: row.definition ?? undefined };
}

/** Runs `program` against the run's history, up to its end if it has one, in a copy that affects nothing. */
export async function replayCopy(store: Store, row: RunRow, program: Program): Promise<Replayed & { lastSeq: number }> {
  const { entries: all, lastSeq } = await store.history(row, { from: isFinished(row.status) ? 0 : row.base });
  const latest = all.slice(all.findLastIndex(({ t }) => t === 'start'));
  const closedAt = latest.findIndex(({ t }) => t === 'close');
  const entries = closedAt < 0 ? latest : latest.slice(0, closedAt);
  return { ...(await replay(IN_PROCESS, entries, infoIn(entries, row)!, program)), lastSeq };
}
