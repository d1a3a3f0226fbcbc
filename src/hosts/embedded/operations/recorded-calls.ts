import type { Problem } from '../../../core/problem.ts';
import type { Program } from '../../../core/run.ts';
import type { RunInfo, Undo } from '../../../core/state.ts';
import { cannotForce, PAST_COMMIT } from '../../commands.ts';
import type { RecordedCall, StepEntry } from '../../forced/calls.ts';
import type { Entry } from '../../journal/entries.ts';
import { ReplayMismatch } from '../../replay/matcher.ts';
import { replay } from '../../replay/replay.ts';
import { IN_PROCESS } from '../containment/container.ts';

type Recorded = (entry: StepEntry) => RecordedCall;

function asRecorded(entry: StepEntry): RecordedCall {
  const { id, task, step, input, keySeed, undo: undoing, plan = 'unknown', committing, keyWindow } = entry;
  const policy = keyWindow === undefined ? {} : { keyWindow };
  const request = { id, task, step, input, keySeed, undoing, committing, policy, patient: true, reliesOnKey: true };
  return { request, undo: plan ?? undefined };
}

/** Version 0.1 recorded no undos, so a replay up to the bug stands in, if the code is here and fits the history. */
async function asReplayed(entries: Entry[], info: RunInfo, program: Program): Promise<Recorded> {
  const { execution } = await replay(IN_PROCESS, entries, info, program);
  const { state } = execution.run;
  if (execution.stop?.kind === 'bug' && execution.stop.error instanceof ReplayMismatch) return asRecorded;
  if (state.committed) throw cannotForce(info.id, PAST_COMMIT);
  const undos = new Map<string, Undo>(state.undos.map((undo) => [undo.position, undo]));
  for (const incident of state.incidents)
    if ('undo' in incident && typeof incident.undo === 'object') undos.set(incident.undo.position, incident.undo);
  // These succeeded, the code got past them, and none has been undone. So one that has no undo now never had any.
  const passed = new Set<string>();
  for (const entry of entries) {
    if (entry.t === 'outcome' && !entry.unseen && entry.outcome.status === 'succeeded') passed.add(entry.id);
    if (entry.t === 'note' && entry.note.kind === 'undoing') passed.delete(entry.note.position);
  }
  const gotThrough = !execution.hasBug || entries.some((entry) => 'unseen' in entry);
  return (entry) => {
    const recorded = asRecorded(entry);
    const pending = execution.operations.get(entry.id);
    if (pending?.kind === 'step') return { request: pending.request, undo: pending.request.undo };
    if (entry.plan !== undefined) return recorded;
    const undo = undos.get(entry.id);
    if (undo) return { ...recorded, undo };
    return gotThrough && passed.has(entry.id) ? { ...recorded, undo: undefined } : recorded;
  };
}

/** How a journal says that each of its steps is undone. `bug` is what blocks the run. */
export async function recordedCalls(
  entries: Entry[],
  info: RunInfo,
  program: Program | undefined,
  bug: Problem | undefined,
): Promise<Recorded> {
  // Code that has hung a process is never run again.
  const mayReplay = program && info.definition === undefined && bug?.type === 'urn:unwind:error:bug';
  const lacksPlans = entries.some((entry) => entry.t === 'step' && !entry.undo && entry.plan === undefined);
  return mayReplay && lacksPlans ? asReplayed(entries, info, program) : asRecorded;
}
