import type { RecordedUndo } from '../../../core/sent.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { RecordedCall, StepEntry } from '../../forced/calls.ts';
import type { Entry } from '../../journal/entries.ts';
import { valuesOf } from '../wire/payloads.ts';
import { UNDO_INPUTS } from '../wire/protocol.ts';
import { envelopeOf, localResultIn } from './activity-entries.ts';
import type { HistoryEvent } from './server.ts';

/** How an execution's history says that each of its steps is undone. */
export function recordedCalls(
  events: HistoryEvent[],
  { definition }: Pick<RunInfo, 'definition'>,
): (entry: StepEntry) => RecordedCall {
  const requests = new Map(events.flatMap((event) => envelopeOf(event)?.request ?? []).map((one) => [one.id, one]));
  return ({ id, task, step, input, keySeed }) => {
    const sent = requests.get(id);
    // Version 0.1 recorded only the name of a call's undo step. Workflow files and other teams' steps record nothing.
    const hasNone = sent && definition === undefined && sent.undoStep === undefined;
    return {
      request: { id, task, step, keySeed, policy: {}, ...sent, input },
      undo: sent?.undo ?? (hasNone ? undefined : 'unknown'),
    };
  };
}

function recordsIn(event: HistoryEvent): unknown[] {
  let failure = event.workflowTaskFailedEventAttributes?.failure;
  while (failure?.cause) failure = failure.cause;
  const info = failure?.applicationFailureInfo;
  return info?.type === UNDO_INPUTS ? valuesOf(info.details) : localResultIn(event, 'record');
}

/** What the `with` of each undo gave. */
export function undoInputsIn(events: HistoryEvent[]): Entry[] {
  const records = events.flatMap(recordsIn) as (RecordedUndo & { id?: string })[];
  return records.flatMap(({ id, ...undo }): Entry[] => (id === undefined ? [] : [{ t: 'undo-input', id, ...undo }]));
}

/** The final parts that have completed. What a failed workflow task found counts only while the run is stuck in it. */
export function finalPartsIn(events: HistoryEvent[]): Entry[] {
  const lastCompleted = events.findLastIndex((event) => event.workflowTaskCompletedEventAttributes);
  const current = events.filter((event, index) => index > lastCompleted || !event.workflowTaskFailedEventAttributes);
  return (current.flatMap(recordsIn) as { final?: string }[]).flatMap(({ final: position }): Entry[] =>
    position === undefined ? [] : [{ t: 'note', note: { kind: 'final', task: '', position } }],
  );
}
