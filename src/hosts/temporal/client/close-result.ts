import { EngineError } from '../../../core/engine-error.ts';
import { cancellation, type Problem } from '../../../core/problem.ts';
import { moreOf, problemOf, terminated } from '../wire/failures.ts';
import { unwrap, valueOf, valuesOf } from '../wire/payloads.ts';
import type { ChildResult, Memo, PayloadRef } from '../wire/protocol.ts';
import type { CloseResult } from '../wire/system-activities.ts';
import type { ExecutionInfo, HistoryEvent, Server } from './server.ts';

/** Of Temporal's `HistoryEventFilterType`. */
const CLOSE_EVENT = 2;
/** The server answers a wait within a minute, with nothing if the workflow is still open. */
const LONG_POLL_TIMEOUT = 70_000;

export const memoOf = <Key extends keyof Memo>(info: ExecutionInfo | null | undefined, key: Key): Memo[Key] =>
  valueOf(info?.memo?.fields?.[key]);

export const TERMINATED = terminated('the workflow was terminated, or Temporal timed it out');

export const needsKey = (id: string): EngineError =>
  new EngineError(
    'encoding',
    `cannot read the run ${JSON.stringify(id)}: it is encoded, and no key was given: set UNWIND_KEYS`,
  );

const faulted = (error: Problem): CloseResult['ending'] => ({ status: 'faulted', error });

/** How a decoded event ended its run, if it did. The error of a cancelled run comes from its memo. */
export function closeResultIn(event: HistoryEvent, cancelled?: Memo['unwindCancelled']): CloseResult | undefined {
  const { workflowExecutionCompletedEventAttributes: completed, workflowExecutionFailedEventAttributes: failed } =
    event;
  if (completed) {
    const { output, extra: legacy } = unwrap<PayloadRef<ChildResult>>(valuesOf(completed.result)[0]);
    return { ending: { status: 'completed', output }, legacy };
  }
  if (failed)
    return { ending: faulted(problemOf(failed.failure!)), legacy: moreOf<PayloadRef<ChildResult>>(failed.failure!) };
  if (event.workflowExecutionCanceledEventAttributes) {
    const { error = cancellation('the run was cancelled'), legacy } = cancelled ?? {};
    return { ending: { status: 'cancelled', error }, legacy };
  }
  const wasCutOff = event.workflowExecutionTerminatedEventAttributes ?? event.workflowExecutionTimedOutEventAttributes;
  return wasCutOff ? { ending: faulted(TERMINATED) } : undefined;
}

/** Undefined while the run is open. With `wait`, the server first waits up to a minute for the run to close. */
export async function readCloseResult(
  server: Server,
  workflowId: string,
  wait: boolean,
): Promise<CloseResult | undefined> {
  const execution = { workflowId };
  const request = { namespace: server.namespace, execution, waitNewEvent: wait, historyEventFilterType: CLOSE_EVENT };
  const { history } = await server.call(() => server.service.getWorkflowExecutionHistory(request), {
    timeout: LONG_POLL_TIMEOUT,
  });
  const event = history?.events?.at(-1);
  if (!event) return undefined;
  if (event.workflowExecutionContinuedAsNewEventAttributes) return undefined;
  if (await server.decode(event)) throw needsKey(workflowId);
  const { workflowExecutionTerminatedEventAttributes: cutOff, workflowExecutionCanceledEventAttributes: cancelled } =
    event;
  if (!cutOff && !cancelled) return closeResultIn(event);

  const info = (await server.describe(execution))?.workflowExecutionInfo;
  // A reset terminates one execution, and the run goes on in another.
  if (info && Number(info.historyLength) !== Number(event.eventId)) return undefined;
  if (!info?.closeTime) return undefined;
  if (await server.decode(info.memo?.fields?.unwindCancelled)) throw needsKey(workflowId);
  return closeResultIn(event, memoOf(info, 'unwindCancelled'));
}
