import { Context } from '@temporalio/activity';
import { QueryNotRegisteredError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { stringifyRecord } from '../../../core/json-text.ts';
import { foreignDeadlock } from '../../../core/lock.ts';
import { mayLeaveDoubt } from '../../../core/policy.ts';
import { cancellation } from '../../../core/problem.ts';
import { asForeign, claimOn } from '../../../core/run-id.ts';
import { checkInput } from '../../shared/input-check.ts';
import { taggerOf, tagsOrWarning } from '../../tags.ts';
import { changeBusinessKey } from '../client/business-keys.ts';
import { needsKey, readCloseResult } from '../client/close-result.ts';
import { isOpen } from '../client/describe.ts';
import { OWN_CANCEL } from '../client/entries.ts';
import { awaitedHolder } from '../client/locks.ts';
import { isInFlight, recordOf } from '../client/pending.ts';
import { replacementFor } from '../client/rebuild.ts';
import { type ExecutionId, isNotFound, orAbsent, type Server } from '../client/server.ts';
import { readStartEvent } from '../client/start-event.ts';
import { eventActivitiesOf } from '../events/activities.ts';
import { referenceTo } from '../wire/overflow.ts';
import { sizeOf, WIRE_LIMIT } from '../wire/payloads.ts';
import { UNDO_AFTER_DOUBT } from '../wire/protocol.ts';
import { catchUp, firstRecord } from '../wire/record.ts';
import type { ActivitySnapshot, CloseResult, StepActivity, SystemActivities } from '../wire/system-activities.ts';
import { copiesOf, copyIn } from './copies.ts';
import { lockActivitiesOf } from './lock-activities.ts';
import type { WorkerContext } from './worker-context.ts';

const GONE: CloseResult = {
  ending: { status: 'cancelled', error: cancellation('the child run did not complete, and its history is gone') },
};

const caller = (): ExecutionId => Context.current().info.workflowExecution!;

/** Whether an open execution may still need this execution's history: it is the same execution, or a reset of it. */
async function isHistoryInUse(server: Server, { workflowId, runId }: ExecutionId): Promise<boolean> {
  const current = await server.describe({ workflowId });
  if (!isOpen(current)) return false;
  const execution = current.workflowExecutionInfo!.execution as ExecutionId;
  if (execution.runId === runId) return true;
  const started = (await server.firstEvent(execution)).workflowExecutionStartedEventAttributes!;
  return started.originalExecutionRunId !== execution.runId;
}

/** Has the calling workflow's activities on this worker listen for a cancel. Others hear at their next heartbeat. */
function expectCancels({ running }: WorkerContext, activityIds?: string[]): void {
  const { workflowId } = caller();
  for (const activity of running) {
    const { workflowExecution, activityId } = activity.context.info;
    const isAffected = workflowExecution!.workflowId === workflowId && (activityIds?.includes(activityId) ?? true);
    if (isAffected) activity.expectCancel();
  }
}

async function closeResultOf(server: Server, id: string): Promise<CloseResult> {
  const result = await readCloseResult(server, id, false).catch((error: unknown) =>
    isNotFound(error) ? GONE : Promise.reject(error),
  );
  if (result) return result;
  throw ApplicationFailure.create({ message: 'the child run is still open', category: 'BENIGN' });
}

export function systemActivitiesOf(worker: WorkerContext): SystemActivities {
  const { server, blobs, steps } = worker;
  const policyOf = ({ request, method = '' }: StepActivity) => steps.policyFor({ ...request, input: { method } });

  return {
    ...eventActivitiesOf(worker),
    ...lockActivitiesOf(worker),

    async program(name, isBundled, given = {}) {
      const workflow = worker.workflows.get(name);
      const pinned = workflow?.pinned;
      const hasTags = workflow && taggerOf(workflow) && true;
      const lifecycle = await worker.exchange.prepare({ pinned });
      if (pinned) return { hash: pinned.hash, program: pinned.definition.settings.pinned, lifecycle, hasTags };
      if (!isBundled) return null;
      const { input, ...check } = workflow ? await checkInput(workflow, given) : { input: given };
      return { program: 'code', lifecycle, hasTags, check: check.given === undefined ? check : { ...check, input } };
    },

    async startTags(name, input) {
      const loaded = worker.workflows.get(name);
      const tags = loaded && tagsOrWarning(worker, loaded, caller().workflowId, input);
      return tags ? worker.tagIndex.indexed(tags) : null;
    },
    indexTags: (tags) => worker.tagIndex.indexed(tags),

    async look(wanted) {
      const all = (await server.describe(caller()))?.pendingActivities ?? [];
      const pending = new Map(all.map((activity) => [activity.activityId, activity]));
      const fromCode = wanted.filter(({ wantsCopy }) => wantsCopy).map(({ activityId }) => activityId);
      const copies = await copiesOf(server, caller(), fromCode);
      const snapshots: (ActivitySnapshot | null)[] = [];
      let room = WIRE_LIMIT;
      for (const step of wanted) {
        const activity = pending.get(step.activityId);
        const policy = policyOf(step);
        await server.decode(activity);
        const known = activity && (recordOf(activity) ?? { ...firstRecord(step), tries: 0 });
        const record = known && catchUp(known, step.request.id, policy, activity.attempt ?? 1, Date.now());
        const snapshot = record
          ? { record, inFlight: isInFlight(activity) && mayLeaveDoubt(policy), copy: copies.get(step.activityId) }
          : null;
        if ((room -= sizeOf(snapshot)) < 0 && snapshots.length > 0) break;
        snapshots.push(snapshot);
      }
      expectCancels(
        worker,
        wanted.slice(0, snapshots.length).map(({ activityId }) => activityId),
      );
      return snapshots;
    },

    async inquire(step) {
      const policy = policyOf(step);
      const facts = { readOnly: !mayLeaveDoubt(policy), reconciler: policy.reconciler };
      const attempts = new Map<number, number>();
      for await (const event of server.history(caller(), { newestFirst: true, pageSize: 100 })) {
        const started = event.activityTaskStartedEventAttributes;
        if (started) attempts.set(Number(started.scheduledEventId), started.attempt ?? 1);
        if (event.activityTaskScheduledEventAttributes?.activityId !== step.activityId) continue;
        const copy = step.wantsCopy ? await copyIn(server, event) : undefined;
        return { attempts: attempts.get(Number(event.eventId)) ?? 0, ...facts, copy };
      }
      return { attempts: 0, ...facts };
    },

    keep: (text) => blobs.keep(caller().runId!, text),
    // The codec has turned the reference into the text by the time that the workflow sees it.
    recall: async (blob, byReference) =>
      byReference ? (referenceTo({ keepers: [blob], isText: true }) as never) : blobs.recall(blob),
    isInUse: (owner) => isHistoryInUse(server, owner),
    release: (ids) => blobs.release(ids),
    timesUndone: (change) => changeBusinessKey(server, blobs, change),
    record: (value) => Promise.resolve(value),
    async undoAfterDoubt(run, keySeed, output) {
      try {
        return await server.call(({ workflow }) =>
          workflow.getHandle(run).query(UNDO_AFTER_DOUBT, { keySeed, output }),
        );
      } catch (error) {
        // The history is gone, or the code no longer replays it. The undo is then left to the operator.
        if (isNotFound(error) || error instanceof QueryNotRegisteredError) return null;
        throw error;
      }
    },
    recordUndone: (key, times) => blobs.recordUndone(key, times),

    async claim(request) {
      const event = await orAbsent(server.firstEvent({ workflowId: request.runId }));
      if (!event) return asForeign(GONE.ending);
      if (await server.decode(event)) throw needsKey(request.runId);
      const { input = {}, carried } = await readStartEvent(blobs, event);
      const workflow = event.workflowExecutionStartedEventAttributes!.workflowType!.name!;
      return claimOn({ ...carried.info, workflow, input }, caller().workflowId, request);
    },

    closing: (id) => closeResultOf(server, id),

    async awaitForeign(wait) {
      const main = await server.describe({ workflowId: wait.runId });
      const ending = foreignDeadlock(wait, await awaitedHolder(server, { id: wait.runId, main }));
      return ending ? { ending } : closeResultOf(server, wait.runId);
    },

    async rebuild(runId) {
      expectCancels(worker);
      const value = await replacementFor(server, blobs, { workflowId: caller().workflowId, runId }, steps);
      return sizeOf(value) <= WIRE_LIMIT
        ? { value }
        : { kept: await blobs.keep(caller().runId!, stringifyRecord(value)) };
    },

    async cancelSelf() {
      const request = { namespace: server.namespace, workflowExecution: caller(), reason: OWN_CANCEL };
      await server.call(() => server.service.requestCancelWorkflowExecution(request));
    },
  };
}
