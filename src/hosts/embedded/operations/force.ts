import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../../core/engine-error.ts';
import { claimOn } from '../../../core/run-id.ts';
import type { Program } from '../../../core/run.ts';
import type { RunState } from '../../../core/state.ts';
import { isFinished } from '../../../core/status.ts';
import { HOLDER, type RunRow } from '../../../store/rows.ts';
import { cannotForce, type Command, PAST_COMMIT } from '../../commands.ts';
import { rebuildState } from '../../forced/rebuild.ts';
import type { Base, Entry } from '../../journal/entries.ts';
import { replay } from '../../replay/replay.ts';
import { IN_PROCESS } from '../containment/container.ts';
import type { Loader } from '../running/loader.ts';
import type { Messenger } from '../running/messenger.ts';
import { infoIn, programFor, readInfo, readRecent, readUndos } from '../running/reading.ts';
import type { Runtime } from '../running/runtime.ts';
import { settleHistory } from '../transactions/settle-history.ts';
import { recordedCalls } from './recorded-calls.ts';
import { append } from './rewrite.ts';

type Force = Extract<Command, { kind: 'cancel' }>;

/** A blocked run has an owner while its attempts in flight end, and for a moment whenever its code is tried again. */
const PAUSES_FOR_OWNER = [20, 50, 100, 200, 500, 1000];

/** The bug that the entries end in. */
function bugIn(entries: Entry[]): Extract<Entry, { t: 'blocked' }> | undefined {
  const last = entries.findLast(({ t }) => t === 'blocked' || t === 'resumed');
  return last?.t === 'blocked' ? last : undefined;
}

/** The time by the run's own clock. */
function clockOf(entries: Entry[], now: number): { at: number; skipped: number } {
  let [latest, skipped] = [0, (entries[0] as Base).skipped ?? 0];
  for (const entry of entries) {
    if ('at' in entry) latest = Math.max(latest, entry.at);
    if (entry.t === 'skip') skipped += entry.milliseconds;
    if (entry.t === 'redrive') ({ skipped } = entry);
  }
  return { at: Math.max(latest, now + skipped), skipped };
}

/** The parts of the host through which a forced cancel reaches runs. */
interface ForceParts {
  loader: Loader;
  messenger: Messenger;
}

/** A workflow file is pinned, so it can be trusted to take the run back, once its mistakes no longer block. */
async function throughFile(
  runtime: Runtime,
  row: RunRow,
  entries: Entry[],
  program: Program,
  { note, receipt }: Force,
) {
  const { at } = clockOf(entries, runtime.time.now());
  const cancel: Entry = { t: 'message', at, message: { kind: 'cancel', force: true }, note, receipt, unseen: true };
  const { execution, suspended } = await replay(IN_PROCESS, [...entries, cancel], infoIn(entries, row)!, program);
  if (execution.run.state.committed) throw cannotForce(row.id, PAST_COMMIT);
  if (execution.hasBug) return undefined;
  const resume: Entry = { t: 'command', at, command: { kind: 'resume' } };
  return suspended ? [resume, cancel] : [cancel];
}

/** The entries that restart the run from a state in which it is undoing. */
async function fromRecords(
  runtime: Runtime,
  row: RunRow,
  entries: Entry[],
  program: Program | undefined,
  command: Force,
) {
  const info = infoIn(entries, row)!;
  const { at, skipped } = clockOf(entries, runtime.time.now());
  const { state: first } = entries[0] as Base;
  const base = first && { ...first, undos: await readUndos(runtime.records, row, first), segments: [] };
  const recordOf = await recordedCalls(entries, info, program, bugIn(entries)?.error);
  const settled = await settleHistory(runtime, { key: row.key, info }, entries, at);
  const state = rebuildState({ info, base, entries: [...entries, ...settled], recordOf }, at);
  const shown = new Set(base?.incidents.flatMap(({ id, quiet }) => (quiet ? [] : id)));
  for (const entry of entries) {
    if (entry.t === 'note' && entry.note.kind === 'incident') shown.add(entry.note.incident.id);
    if (entry.t === 'note' && entry.note.kind === 'incident-closed') shown.delete(entry.note.id);
  }
  for (const { id, quiet } of state.incidents) if (!quiet) shown.delete(id);
  const added: Entry[] = [
    ...settled,
    { t: 'command', at, command },
    ...Array.from(shown, (id): Entry => ({ t: 'note', note: { kind: 'incident-closed', id } })),
    { t: 'start', info, state, skipped },
    { t: 'begin', at, unseen: true },
  ];
  return { added, state };
}

/** Whether the run is this process's to finish: no process need have its workflow, and this one has its undos' steps. */
function shouldAdopt({ workflows, steps }: Runtime, row: RunRow, { undos }: RunState): boolean {
  return !workflows.has(row.workflow) && undos.every(({ work }) => !('step' in work) || steps.find(work.step));
}

/** False if a process is working on the run. */
async function tryToForce(
  runtime: Runtime,
  parts: ForceParts,
  id: string,
  command: Force,
  isLastTry: boolean,
): Promise<boolean> {
  const row = await runtime.records.find(id);
  if (isFinished(row.status)) throw cannotForce(id, `it has already ended: it is ${row.status}`);
  const [{ entries }, loaded] = await Promise.all([readRecent(runtime.records, row), programFor(runtime, row)]);
  await runtime.crashGuard.refresh();
  const info = infoIn(entries, row)!;
  const program = loaded && runtime.crashGuard.safeProgram(info, loaded);
  // A waiting run shows that the deployed code does not fit it only when it is next read back.
  const fits = async () => {
    if (!program) return false;
    const { execution } = await runtime.crashGuard.watchReplay(info, () => replay(IN_PROCESS, entries, info, program));
    return !execution.hasBug;
  };
  // An owner that has just read the run back may be about to block it, and could then do nothing with the command. So if
  // the code here does not fit, the owner is given time to record that before its own code is taken to fit.
  const trustsOwner = row.owner !== null && (!program || isLastTry || row.owner === HOLDER);
  if (!bugIn(entries) && (trustsOwner || (await fits()))) {
    await parts.messenger.send(id, command);
    return true;
  }
  if (row.owner === HOLDER) throw cannotForce(id, 'it is held in a restored backup: release it first');
  if (row.owner !== null) return false;

  const viaFile = row.definition === null ? undefined : await throughFile(runtime, row, entries, program!, command);
  const { added, state } = viaFile
    ? { added: viaFile, state: undefined }
    : await fromRecords(runtime, row, entries, program, command);
  if (!(await append(runtime, row, added))) return false;
  for (const request of state?.children ?? []) {
    const { runId, isNamed } = request;
    const child = isNamed && (await runtime.store.findRun(runId));
    if (child && claimOn(await readInfo(runtime.records, child), id, { ...request, isInherited: true }) !== 'own')
      continue;
    // A child that has ended, or is past its point of no return, is waited for as after any cancel.
    await forceCancel(runtime, parts, runId, command).catch((error: unknown) => {
      if (!(error instanceof EngineError)) throw error;
    });
  }
  await (state && shouldAdopt(runtime, row, state) ? parts.loader.adopt(id) : parts.loader.wake(id));
  return true;
}

/** Cancels a run whether or not its code can run. One whose code can is cancelled in the ordinary way. */
export async function forceCancel(runtime: Runtime, parts: ForceParts, id: string, command: Force): Promise<void> {
  for (const pause of PAUSES_FOR_OWNER) {
    if (await tryToForce(runtime, parts, id, command, pause === PAUSES_FOR_OWNER.at(-1))) return;
    await sleep(pause);
  }
  throw cannotForce(id, 'a process is still working on it: try again when its attempts in flight have ended');
}
