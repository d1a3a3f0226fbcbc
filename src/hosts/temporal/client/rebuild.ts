import { tsToMs } from '@temporalio/common';
import type { Json } from '../../../core/json.ts';
import { ignoresDoubt } from '../../../core/policy.ts';
import type { Ending, RunInfo, RunState, Undo } from '../../../core/state.ts';
import type { Pinned } from '../../../dsl/definition.ts';
import type { StepRegistry } from '../../../steps/registry.ts';
import type { StepEntry } from '../../forced/calls.ts';
import { rebuildState, rebuildStateOrFlag } from '../../forced/rebuild.ts';
import type { Entry } from '../../journal/entries.ts';
import { unwrap, valuesOf } from '../wire/payloads.ts';
import type { ChildResult, PayloadRef, ResumeState } from '../wire/protocol.ts';
import { activityCloseIn, stepIn, timeOf } from './activity-entries.ts';
import type { BlobStore } from './blob-store.ts';
import { needsKey } from './close-result.ts';
import { HistoryReader } from './entries.ts';
import { finalPartsIn, recordedCalls, undoInputsIn } from './recorded-calls.ts';
import type { ExecutionId, HistoryEvent, Server } from './server.ts';
import { readStartEvent, withProgramFound } from './start-event.ts';

/** One execution's decoded history, and what it started from. */
export interface ExecutionHistory {
  id: string;
  events: HistoryEvent[];
  input: Json;
  carried: ResumeState;
}

export async function readExecution(
  server: Server,
  blobs: BlobStore,
  execution: ExecutionId,
): Promise<ExecutionHistory> {
  const { workflowId: id } = execution;
  const events = await server.allEvents(execution);
  if (await server.decode(events)) throw needsKey(id);
  const { input = {}, carried } = await readStartEvent(blobs, events[0]!);
  const found = carried.program ? undefined : events.map((event) => withProgramFound(carried, event)).find(Boolean);
  return { id, events, input, carried: found ?? carried };
}

/**
 * A history has no event for an attempt until its activity closes, so an activity that is still open may have made
 * attempts.
 */
function unclosedAttempts(events: HistoryEvent[]): Entry[] {
  const open = new Map<number, HistoryEvent>();
  for (const event of events) {
    if (event.activityTaskScheduledEventAttributes) open.set(Number(event.eventId), event);
    const closed = activityCloseIn(event);
    if (closed) open.delete(Number(closed.scheduledEventId));
  }
  return Array.from(open.values(), (event) => ({ t: 'attempt', id: stepIn(event).id, at: timeOf(event) }));
}

/** Adds to the entries of completed children the undos that they handed over, and returns the files of those undos. */
async function addChildResults(
  blobs: BlobStore,
  events: HistoryEvent[],
  entries: Entry[],
): Promise<Record<string, Pinned>> {
  const definitions = {};
  const positions = new Map(
    entries.flatMap((entry) => (entry.t === 'child' ? [[entry.runId, entry.id] as const] : [])),
  );
  const endings = new Map<string | undefined, Ending>();
  for (const { childWorkflowExecutionCompletedEventAttributes: completed } of events) {
    if (!completed) continue;
    const { output, extra } = unwrap<PayloadRef<ChildResult>>(valuesOf(completed.result)[0]);
    const { definitions: files, ...left } = extra ? await blobs.unpack(extra) : ({} as ChildResult);
    Object.assign(definitions, files);
    endings.set(positions.get(completed.workflowExecution!.workflowId!), { status: 'completed', output, ...left });
  }
  for (const entry of entries) if (entry.t === 'child-ended') entry.ending = endings.get(entry.id) ?? entry.ending;
  return definitions;
}

async function withSegments(blobs: BlobStore, { state, segments = {} }: ResumeState): Promise<RunState | undefined> {
  if (!state) return undefined;
  const older = state.segments.map(({ reference }) => blobs.unpack<Undo[]>({ kept: segments[reference as string]! }));
  return { ...state, undos: [...(await Promise.all(older)).flat(), ...state.undos], segments: [] };
}

/** The state for the execution that replaces this one after a forced cancel. */
export async function rebuildExecution(
  blobs: BlobStore,
  { id, events, input, carried }: ExecutionHistory,
  rebuild = rebuildState,
): Promise<ResumeState> {
  const { workflowType, originalExecutionRunId } = events[0]!.workflowExecutionStartedEventAttributes!;
  const info: Omit<RunInfo, 'input'> = {
    id,
    workflow: workflowType!.name!,
    nonce: originalExecutionRunId!,
    startedAt: tsToMs(events[0]!.eventTime),
    ...carried.info,
  };
  const entries = [
    ...new HistoryReader(false).read(events, []),
    ...unclosedAttempts(events),
    ...undoInputsIn(events),
    ...finalPartsIn(events),
  ];
  const definitions = { ...carried.definitions, ...(await addChildResults(blobs, events, entries)) };
  const base = await withSegments(blobs, carried);
  const recordOf = recordedCalls(events, info);
  const state = rebuild({ info: { ...info, input }, base, entries, recordOf }, Date.now());
  return { info, program: carried.program ?? 'code', state, definitions, segments: carried.segments };
}

/** As `rebuildExecution`, for an execution that is already terminated, so that it is too late to refuse the cancel. */
export async function replacementFor(
  server: Server,
  blobs: BlobStore,
  execution: ExecutionId,
  steps: StepRegistry,
): Promise<ResumeState> {
  const read = await readExecution(server, blobs, execution);
  const { replaces: runId } = read.carried;
  // Two operators forced the cancel at once. The undos have the same keys both times.
  if (runId) return replacementFor(server, blobs, { ...execution, runId }, steps);
  return rebuildExecution(blobs, read, (history, now) => {
    // The history has no record of an open activity's attempts, so only the step's definition can say this.
    const recordOf = (entry: StepEntry) => {
      const call = history.recordOf(entry);
      return { ...call, needsNoUndo: ignoresDoubt(steps.policyFor(call.request)) };
    };
    return rebuildStateOrFlag({ ...history, recordOf }, now);
  });
}
