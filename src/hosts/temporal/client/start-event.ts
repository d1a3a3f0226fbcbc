import type { Json } from '../../../core/json.ts';
import { valuesOf } from '../wire/payloads.ts';
import { ours, type PayloadRef, type ResumeState } from '../wire/protocol.ts';
import { SCHEDULED_TIME } from '../wire/scheduled-time.ts';
import type { FoundProgram } from '../wire/system-activities.ts';
import type { BlobStore } from './blob-store.ts';
import { needsKey } from './close-result.ts';
import type { DescribedRun } from './describe.ts';
import { type ExecutionId, type HistoryEvent, orAbsent, type Server } from './server.ts';

/** The input and the resume state in an execution's decoded first event. */
export async function readStartEvent(
  blobs: BlobStore,
  event: HistoryEvent,
): Promise<{ input: Json; carried: ResumeState }> {
  const { input: payloads, searchAttributes } = event.workflowExecutionStartedEventAttributes!;
  const [input, start] = valuesOf(payloads);
  const ref = ours<PayloadRef<ResumeState>>(start);
  const carried = (ref && (await orAbsent(blobs.unpack(ref)))) ?? {};
  const time = searchAttributes?.indexedFields?.[SCHEDULED_TIME.name];
  if (!time) return { input: input as Json, carried };
  const scheduledAt = Date.parse(valuesOf({ payloads: [time] })[0] as string);
  return { input: input as Json, carried: { ...carried, info: { scheduledAt, ...carried.info } } };
}

function programFoundIn(event: HistoryEvent): FoundProgram | undefined {
  const [found] = valuesOf(event.markerRecordedEventAttributes?.details?.result) as [Partial<FoundProgram>?];
  return found?.program ? (found as FoundProgram) : undefined;
}

/** The input as the workflow's schema left it, if the first worker applied one that changed it. */
export function checkedInputIn(events: HistoryEvent[]): Json | undefined {
  const marker = events.find(programFoundIn);
  return marker && programFoundIn(marker)!.check?.input;
}

/** Adds the program that the execution's first worker found, if this decoded event records it. Otherwise undefined. */
export function withProgramFound(carried: ResumeState, event: HistoryEvent): ResumeState | undefined {
  const found = programFoundIn(event);
  if (!found) return undefined;
  const { program, hash: definition, lifecycle } = found;
  return { ...carried, program, info: { ...carried.info, definition, lifecycle } };
}

/** What a run's latest execution started from, with the program that its first worker found if it had none. */
export async function resumeStateOf(
  server: Server,
  blobs: BlobStore,
  { id, main, repair }: DescribedRun,
): Promise<ResumeState> {
  let carried: ResumeState | undefined;
  for await (const event of server.history((main ?? repair)!.workflowExecutionInfo!.execution as ExecutionId, {
    pageSize: 20,
  })) {
    if (await server.decode(event)) throw needsKey(id);
    carried ??= (await readStartEvent(blobs, event)).carried;
    const found = withProgramFound(carried, event);
    if (found) return found;
    if (carried.program) break;
  }
  return carried!;
}

/** The run id of the execution that a forced cancel terminated, if `event` is the first event of its replacement. */
export async function replacedBy(server: Server, event: HistoryEvent): Promise<string | undefined> {
  await server.decode(event);
  const ref = ours<PayloadRef<ResumeState>>(valuesOf(event.workflowExecutionStartedEventAttributes!.input)[1]);
  return ref && 'value' in ref ? ref.value.replaces : undefined;
}
