import { PassThrough } from 'node:stream';
import proto from '@temporalio/proto';
import { Worker } from '@temporalio/worker';
import { digestOf } from '../../../core/answers.ts';
import { parseRecord } from '../../../core/json-text.ts';
import type { Problem } from '../../../core/problem.ts';
import { definitionOf } from '../../../dsl/program.ts';
import type { ReplayResult } from '../../backend.ts';
import { describeBug, missing } from '../../journal/bugs.ts';
import { describeProblem } from '../../run-view.ts';
import { stepIn } from '../client/activity-entries.ts';
import { mismatchIn } from '../client/bugs.ts';
import { checkKey } from '../client/messages.ts';
import { pinnedTo } from '../client/move.ts';
import type { ExecutionId, HistoryEvent } from '../client/server.ts';
import type { DescribedRun } from '../client/describe.ts';
import type { HostContext } from '../context.ts';
import { SYSTEM_ACTIVITY } from '../wire/system-activities.ts';
import { payloadConverter } from '../wire/payload-converter.ts';
import { MOVE, type Move } from '../wire/protocol.ts';
import { installRuntime } from './runtime.ts';
import { sandboxOptions } from './worker.ts';

const { EventType } = proto.temporal.api.enums.v1;

/** A blocked run's history as it would be with the move signal, and a workflow task to handle the signal. */
function withMove(all: HistoryEvent[], move: Move): HistoryEvent[] {
  const isPendingTask = (event: HistoryEvent) =>
    event.workflowTaskScheduledEventAttributes ?? event.workflowTaskStartedEventAttributes;
  const events = all.slice(0, all.findLastIndex((event) => !isPendingTask(event)) + 1);
  const { eventId, eventTime } = events.at(-1)!;
  const input = { payloads: [payloadConverter.toPayload(move)] };
  const more = [
    {
      eventType: EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
      workflowExecutionSignaledEventAttributes: { signalName: MOVE, input },
    },
    { eventType: EventType.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED, workflowTaskScheduledEventAttributes: {} },
    {
      eventType: EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED,
      workflowTaskStartedEventAttributes: { scheduledEventId: eventId!.add(2) },
    },
  ];
  return [...events, ...more.map((event, index) => ({ ...event, eventId: eventId!.add(index + 1), eventTime }))];
}

/** Replays histories against the loaded code, in one sandbox that is reused. */
export class Replayer {
  private readonly histories = new PassThrough({ objectMode: true });
  private readonly results: ReturnType<typeof Worker.runReplayHistories>;
  private last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly host: HostContext,
    options: Awaited<ReturnType<typeof sandboxOptions>>,
    /** A digest of the input that the replayed code gave each activity, by the activity's id. */
    private readonly digests: Map<string, string>,
  ) {
    // In the SDK's default for replays, the sandbox would run in this thread, and take over its unhandled rejections.
    this.results = Worker.runReplayHistories({ ...options, debugMode: false } as typeof options, this.histories);
  }

  /** What the loaded code would do to the run: as it is, or after `move`. */
  check(run: DescribedRun, move?: Move): Promise<Pick<ReplayResult, 'problem' | 'changedInputs'>> {
    // Checks run one at a time, since the sandbox reports bugs by run id alone.
    const checking = this.last.then(async () => {
      await checkKey(this.host.server, run);
      const description = (run.main ?? run.repair)!;
      const events = await this.host.server.allEvents(description.workflowExecutionInfo!.execution as ExecutionId);
      this.digests.clear();
      const problem = await this.replay(run, events, move);
      const changedInputs = await this.changedInputs(events);
      return { ...(problem !== undefined && { problem }), ...(changedInputs.length > 0 && { changedInputs }) };
    });
    this.last = checking.catch(() => {});
    return checking;
  }

  private async changedInputs(events: HistoryEvent[]): Promise<string[]> {
    const changed = [];
    for (const event of events) {
      const id = event.activityTaskScheduledEventAttributes?.activityId ?? '';
      const digest = this.digests.get(id);
      // A step's later activities have the input of its first.
      if (!this.digests.delete(id)) continue;
      await this.host.server.decode(event);
      const step = stepIn(event);
      if (digestOf(step.input) !== digest) changed.push(step.id);
    }
    return changed;
  }

  /** Why the run would block. */
  private async replay(run: DescribedRun, events: HistoryEvent[], move?: Move): Promise<string | undefined> {
    this.host.blocked.clear();
    this.histories.write({ workflowId: run.id, history: { events: move ? withMove(events, move) : events } });
    const { error } = (await this.results.next()).value as { error?: Error };
    // The SDK does not report a failure of the pending workflow task as a replay error.
    const blocked = this.host.blocked.get(run.id);
    // A replay runs no activity, so the pending task fails at its first local activity. The history has matched by then.
    const reported = blocked?.includes(`Local activity of type '${SYSTEM_ACTIVITY}`) ? undefined : blocked;
    if (error ?? reported) {
      const isMismatch = error?.name === 'DeterminismViolationError';
      if (!isMismatch && !reported) return error!.message;
      const problem = isMismatch ? describeBug(mismatchIn(error.message)).error : parseRecord<Problem>(reported!);
      return `${describeProblem(problem)}${problem.instance ? `, at ${problem.instance}` : ''}`;
    }
    if (!run.open) return undefined;

    const file = move ? { hash: move.hash, pinned: move.program } : await pinnedTo(this.host, run);
    const called = file ? definitionOf(file.hash, file.pinned).steps : [];
    const pending = (run.open.pendingActivities ?? []).map(({ activityType }) => activityType!.name!);
    return this.findMissing([...called, ...pending.filter((name) => !name.startsWith(SYSTEM_ACTIVITY))]);
  }

  async close(): Promise<void> {
    this.histories.end();
    await this.results.return?.();
  }

  private findMissing(needed: string[]): string | undefined {
    const { steps } = this.host.setup;
    const gone = steps.names.length > 0 ? needed.find((name) => !steps.find(name)) : undefined;
    return gone && missing('step', gone, steps.names).message;
  }
}

export async function openReplayer(live: HostContext): Promise<Replayer> {
  installRuntime(live.setup);
  const host = { ...live, setup: { ...live.setup, log() {} }, blocked: new Map<string, string>() };
  const digests = new Map<string, string>();
  const options = await sandboxOptions(host, (id, digest) => void (digests.has(id) || digests.set(id, digest)));
  return new Replayer(host, options, digests);
}
