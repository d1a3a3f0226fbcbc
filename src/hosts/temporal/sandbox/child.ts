import { CancellationScope, executeChild, startChild, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { type ChildRequest, DETACHED_ENDING, NEVER_STARTED_ENDING } from '../../../core/host.ts';
import type { Scope } from '../../../core/scope.ts';
import type { Ending } from '../../../core/state.ts';
import type { CloseResult } from '../wire/system-activities.ts';
import { moreOf, problemOf, withoutFrame } from '../wire/failures.ts';
import type { Allowed, Overflowed } from '../wire/overflow.ts';
import { sizeOf, unwrap } from '../wire/payloads.ts';
import type { ResumeState, ChildResult, PayloadRef } from '../wire/protocol.ts';
import { HISTORY_IS_FULL } from './budget.ts';
import type { Execution } from './execution.ts';

/** Gives the way to leave, or nothing if the scope is cancelled first. */
function admitted({ children }: Execution, id: string, bytes: number, scope: Scope): Promise<(() => void) | undefined> {
  return new Promise((resolve) => {
    if (scope.cancelled) return resolve(undefined);
    const forget = scope.onCancel(() => resolve(void leaveLine()));
    const leaveLine = children.enter({ id, bytes, admit: (leave) => (forget(), resolve(leave)) });
  });
}

/** A retry that comes to a child which was started before finds its id taken. */
async function startAndLeave(
  { shield }: Execution,
  { workflow, runId }: ChildRequest,
  args: unknown[],
): Promise<CloseResult> {
  const options = {
    args,
    workflowId: runId,
    workflowIdReusePolicy: 'REJECT_DUPLICATE',
    cancellationType: 'ABANDON',
    parentClosePolicy: 'ABANDON',
  } as const;
  try {
    await new CancellationScope({ cancellable: false, parent: shield }).run(() =>
      startChild<(...args: unknown[]) => Promise<unknown>>(workflow, options),
    );
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
  return { ending: DETACHED_ENDING };
}

async function closingOf(execution: Execution, request: ChildRequest, scope: Scope): Promise<CloseResult> {
  const { id, workflow, runId, input, keys, detached } = request;
  // Temporal asked it to cancel when the execution that had started it was terminated.
  if (request.isInherited) return execution.errands.fetch('closing', runId);
  const { id: parent, trace } = execution.run.info;
  const carried: ResumeState & Allowed = {
    info: { ...keys, trace, parent: detached ? undefined : { id: parent, operation: id } },
  };
  const args = [input, { unwind: 1, ...(await execution.parcels.pack(carried, input)) }];
  if (execution.suspended && execution.run.changed('suspend-holds-children'))
    await execution.until(() => !execution.suspended || scope.cancelled);
  const leave = await admitted(execution, runId, sizeOf(args), scope);
  if (!leave) return { ending: NEVER_STARTED_ENDING };
  const { budget } = execution;
  // Positions inside an undo begin with this mark.
  if (budget.refuses('child', id.startsWith('^'))) {
    execution.turns.add(leave);
    return { ending: { status: 'faulted', error: HISTORY_IS_FULL } };
  }
  if (detached) return startAndLeave(execution, request, args).finally(leave);
  const { allowance, release } = budget.reserve('child');
  carried.allowance = allowance;

  const native = new CancellationScope({ cancellable: true, parent: execution.shield });
  const task = workflowInfo().historyLength;
  let isUnsent = false;
  const result = native.run(() =>
    executeChild<(...args: unknown[]) => Promise<unknown>>(workflow, {
      args,
      workflowId: runId,
      // A `catch.retry` that comes to a child which has completed gets its result again.
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      cancellationType: 'WAIT_CANCELLATION_COMPLETED',
      parentClosePolicy: 'REQUEST_CANCEL',
    }),
  );
  const forget = scope.onCancel(() => {
    isUnsent = task === workflowInfo().historyLength;
    native.cancel();
  });
  try {
    const { output, extra: legacy } = unwrap<PayloadRef<ChildResult> & Overflowed>(await result);
    budget.addKept(legacy?.keptBytes);
    return { ending: { status: 'completed', output }, legacy };
  } catch (error) {
    if (!(error instanceof TemporalFailure || error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    if (isUnsent) return { ending: NEVER_STARTED_ENDING };
    const failure = error instanceof TemporalFailure && error.failure && withoutFrame(error.failure);
    const legacy = failure && moreOf<PayloadRef<ChildResult> & Overflowed>(failure);
    if (legacy) budget.addKept(legacy.keptBytes);
    if (failure && legacy) return { ending: { status: 'faulted', error: problemOf(failure) }, legacy };
    return await execution.errands.fetch('closing', runId);
  } finally {
    forget();
    release();
    leave();
  }
}

/** Runs a child workflow to its end, and takes over what it leaves. */
export async function runChild(execution: Execution, request: ChildRequest, scope: Scope): Promise<Ending> {
  const { id, task, workflow, runId, detached, committing } = request;
  const { journal, parcels } = execution;
  const entry = { t: 'child', id, task, workflow, runId, detached, committing } as const;
  journal.add(entry);
  journal.log(entry);
  const { ending, legacy } = await closingOf(execution, request, scope);
  const { definitions, ...left } = legacy ? await parcels.unpack(legacy) : ({} as ChildResult);
  Object.assign(execution.definitions, definitions);
  // Temporal records the end of a child only in the history of the execution that started it.
  if (request.isInherited)
    journal.add({ t: 'child-ended', id, at: Date.now(), ending: { status: ending.status } as Ending });
  journal.log({ t: 'child-ended', id, at: Date.now(), ending });
  return { ...ending, ...left };
}
