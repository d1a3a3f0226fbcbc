import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { messageOf } from '../../../core/failure.ts';
import { keyOf } from '../../../core/keys.ts';
import type { RunEvent } from '../../../core/state.ts';
import { Announcer } from '../../events/lifecycle.ts';
import { postEvent } from '../../events/post.ts';
import { filterFailed } from '../../events/log-lines.ts';
import { hasRoom, NoRoom } from '../client/backpressure.ts';
import { type EventActivities, OUTBOX, type Unsent } from '../wire/events.ts';
import type { Envelope } from '../wire/protocol.ts';
import type { WorkerContext } from '../worker/worker-context.ts';
import type { Addressed } from './exchange.ts';
import { correlateWith } from './correlate.ts';
import { claimForSink } from './receipts.ts';

/** How long a router waits for a run that is busy with the event before. */
const PATIENCE_WITH_A_RUN = 300;

/** Retries of a local activity add to the run's history, so the run waits for room in an ordinary one. */
const orUnsent = (sending: Promise<void>): Promise<Unsent | void> =>
  sending.catch((error: unknown) => {
    if (!(error instanceof NoRoom)) throw error;
    return { workflowId: error.signal.workflowId, bytes: error.signal.bytes };
  });

export function eventActivitiesOf(worker: WorkerContext): EventActivities {
  const { exchange, server, blobs, sink, log, workflows } = worker;
  const hasSink = async () => (await exchange.registry.recent()).sink !== null;

  /** Has Temporal try again, and logs why the first time. */
  function notYet(reason: string): never {
    if (Context.current().info.attempt === 1) log({ at: new Date().toISOString(), level: 'error', message: reason });
    throw ApplicationFailure.create({ message: reason, category: 'BENIGN' });
  }

  return {
    listen: (listening) => orUnsent(exchange.listen(listening)),

    async emit(run, published, name) {
      const { event } = published;
      const queue = { server, blobs, taskQueue: exchange.taskQueue };
      const isForSink = (await hasSink()) && (await claimForSink(queue, event, name));
      const also: Addressed[] = isForSink ? [{ type: OUTBOX, name: run, letter: [event] }] : [];
      return orUnsent(exchange.publish(published, { also }));
    },

    announce: (run, events) => orUnsent(exchange.send({ type: OUTBOX, name: run, letter: events })),

    async awaitRoom(unsent) {
      if (await hasRoom(server, unsent, 0)) return;
      const run = Context.current().info.workflowExecution!.workflowId;
      notYet(`the run ${JSON.stringify(run)} waits for ${unsent.workflowId}, which has no room for more events`);
    },

    async fullRuns(runs, bytes, isRetry) {
      const rooms = runs.map((workflowId) => hasRoom(server, { workflowId, bytes }, PATIENCE_WITH_A_RUN));
      const full = (await Promise.all(rooms)).flatMap((isRoomy, index) => (isRoomy ? [] : [runs[index]!]));
      const message = 'its history has no room for published events, which wait for it';
      if (!isRetry) for (const run of full) log({ at: new Date().toISOString(), level: 'warn', run, message });
      return full;
    },

    async post(event) {
      if (!sink) return !(await hasSink()) || notYet('events are kept for a sink, and this worker has none');
      const refusal = await postEvent(sink, event, Context.current().cancellationSignal).catch((error: unknown) =>
        notYet(`${messageOf(error)}. Events wait for it`),
      );
      if (refusal) log({ at: new Date().toISOString(), level: 'error', message: refusal });
      return !refusal;
    },

    groupOf({ workflow, event, at }) {
      if (!workflows.has(workflow)) return Promise.resolve(false);
      const group = workflows.get(workflow)!.pinned?.definition.schedule?.trigger?.groupOf(event, at);
      if (group === null) log(filterFailed(undefined, `the schedule of ${workflow}`, event));
      return Promise.resolve(group ?? null);
    },

    gather: correlateWith(worker),
  };
}

/** Temporal retries a step without telling its workflow, so the worker announces that. */
export async function announceRetry({ exchange, log }: WorkerContext, { run, request }: Envelope): Promise<void> {
  const { workflowExecution, activityId, attempt } = Context.current().info;
  const events: RunEvent[] = [];
  const newId = () => keyOf(`${workflowExecution!.runId}:${activityId}:${attempt}`);
  new Announcer(run, { now: Date.now, newId, send: (event) => events.push(event) }).retried(request.task);
  try {
    if (events.length > 0) await exchange.send({ type: OUTBOX, name: run.id, letter: events, isUrgent: true });
  } catch (error) {
    // To fail here would count as a crash of the step.
    const message = `the lifecycle event of a retry is lost: ${messageOf(error)}`;
    log({ at: new Date().toISOString(), level: 'error', run: run.id, message });
  }
}
