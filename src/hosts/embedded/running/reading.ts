// Reading a run back from the store. Nothing here writes.
import type { Json } from '../../../core/json.ts';
import type { Program } from '../../../core/run.ts';
import type { Ending, RunInfo, RunState, Undo } from '../../../core/state.ts';
import { isFinished } from '../../../core/status.ts';
import { definitionOf, programOf, undoForChild } from '../../../dsl/program.ts';
import type { RunRow, StoredRun } from '../../../store/rows.ts';
import { type Entry, isBase, sinceBase } from '../../journal/entries.ts';
import { replay, type Replayed } from '../../replay/replay.ts';
import { IN_PROCESS } from '../containment/container.ts';
import type { Records, RunRef } from '../storage/records.ts';
import { reopened } from './late-commands.ts';
import type { Runtime } from './runtime.ts';

export async function readInfo(records: Records, run: RunRef): Promise<RunInfo> {
  const [start] = await records.entriesIn(run, 0);
  return (start as Extract<Entry, { t: 'start' }>).info;
}

export async function readEnding(records: Records, row: RunRow): Promise<Ending | undefined> {
  if (!isFinished(row.status)) return undefined;
  return (await records.entriesIn(row, row.base)).findLast((entry) => entry.t === 'close')?.ending;
}

/** The older undos that a state refers to, and does not copy. */
export async function readSegment(records: Records, run: RunRef, reference: Json): Promise<Undo[]> {
  const { row, last } = reference as { row: number; last: number };
  const segments = (await records.entriesIn(run, row)).filter((entry) => entry.t === 'segment');
  return segments.find(({ undos }) => undos.at(-1)!.order === last)!.undos;
}

/** All the undos of a state, the oldest first. */
export async function readUndos(records: Records, run: RunRef, { segments, undos }: RunState): Promise<Undo[]> {
  const older = [];
  for (const { reference } of segments) older.push(await readSegment(records, run, reference));
  return [...older.flat(), ...undos];
}

/** A TypeScript run needs only its data once it has ended, or has restarted its history while undoing. */
const PROGRAM_FOR_UNDOS: Program = {
  main: () => Promise.reject(new Error('the run has ended')),
  undoTask: undoForChild,
};

async function restartedWhileUndoing(records: Records, row: RunRow): Promise<boolean> {
  return (await records.entriesIn(row, row.base)).findLast(isBase)?.state?.failing !== undefined;
}

/** The code that a run goes on with, unless that is a TypeScript workflow which this process does not have. */
export async function programFor(
  { records, definitions, workflows }: Runtime,
  row: RunRow,
): Promise<Program | undefined> {
  const loaded = workflows.get(row.workflow);
  if (loaded && loaded.pinned?.hash === (row.definition ?? undefined)) return loaded.program;
  if (row.definition === null)
    return isFinished(row.status) || (await restartedWhileUndoing(records, row)) ? PROGRAM_FOR_UNDOS : undefined;
  return programOf(definitionOf(row.definition, await definitions.read(row.definition)));
}

/** The run's history from its last base on, and the row that holds that base. */
export async function readRecent(records: Records, row: StoredRun): Promise<{ entries: Entry[]; base: number }> {
  const { entries, rows } = await records.history(row, row.base, row.lastSeq);
  const recent = sinceBase(entries);
  const isOver = recent[0]?.t === 'close' && !recent[0].state;
  const reopening = isOver ? await reopened(records, row) : undefined;
  return { entries: reopening ?? recent, base: rows[entries.findLastIndex(isBase)]! };
}

export function infoIn([base]: Entry[], row: RunRow): RunInfo | undefined {
  const info = base && isBase(base) ? base.info : undefined;
  return info && { ...info, definition: row.definition ?? undefined };
}

/** Runs `program` against the run's history, up to its end if it has one, in a copy that affects nothing. */
export async function replayCopy(records: Records, row: StoredRun, program: Program): Promise<Replayed> {
  const { entries: all } = await records.history(row, isFinished(row.status) ? 0 : row.base, row.lastSeq);
  const latest = all.slice(all.findLastIndex(({ t }) => t === 'start'));
  const closedAt = latest.findIndex(({ t }) => t === 'close');
  const entries = closedAt < 0 ? latest : latest.slice(0, closedAt);
  return replay(IN_PROCESS, entries, infoIn(entries, row)!, program);
}
