import { patched, workflowInfo } from '@temporalio/workflow';
import { identityOf } from '../../../../core/inbox.ts';
import { hasSeen, markSeen } from '../../../../core/seen-events.ts';
import type { EventToTrigger, Messages, TRIGGER } from '../../wire/events.ts';
import { sizeOf } from '../../wire/payloads.ts';
import { type Backlog, isPage, readFirstPage, writeBacklog } from './backlog.ts';
import type { EventWorkflow } from './event-workflow.ts';
import { expireGroups, type Groups, setGroup, takeGroup, writeGroups } from './groups.ts';

/**
 * Local activities' results go to the server when their workflow task ends, so the trigger ends a task at these counts.
 * The server terminates a workflow whose task is over 4 MB, and fails a task during which more than 100 signals come.
 */
const IN_A_TASK = { bytes: 1_000_000, events: 50 };

/** On a worker that lacks the workflow the task fails, so that Temporal offers it to another. */
async function withWorkflow<Answer>(name: string, ask: () => Promise<Answer | false>): Promise<Answer> {
  for (;;) {
    const answer = await ask();
    if (answer !== false) return answer;
    if (!workflowInfo().unsafe.isReplaying) throw new Error(`events wait to start ${name}, which this worker lacks`);
  }
}

export interface TriggerState extends Groups {
  waiting: Backlog<EventToTrigger>;
  seen: string[];
  seenPages?: string[];
  /** What has been handled since the trigger last ended a workflow task. */
  handled?: { bytes: number; events: number };
}

/** Starts the runs of one `schedule.on`. */
export const trigger: EventWorkflow<TriggerState, Messages[typeof TRIGGER]> = {
  initial: () => ({ waiting: [], seen: [], groups: {} }),
  read(state, message) {
    if ('handedOver' in message) {
      const gone = new Set(message.handedOver);
      state.waiting = state.waiting.filter((one) => isPage(one) || !gone.has(identityOf(one.event)));
      return;
    }
    const identity = identityOf(message.event);
    const seen = { seenEvents: state.seen, seenPages: state.seenPages };
    if (hasSeen(seen, identity)) return;
    markSeen(seen, identity, patched);
    state.seenPages = seen.seenPages;
    state.waiting.push(message);
  },
  dueAt: ({ waiting }) => (waiting.length > 0 ? 0 : Infinity),
  async work(state, system) {
    if (isPage(state.waiting[0])) return readFirstPage(state.waiting, system);
    const message = state.waiting.shift() as EventToTrigger;
    const handled = (state.handled ??= { bytes: 0, events: 0 });
    const group = await withWorkflow(message.workflow, () => system.runLocal('groupOf', message));
    if (group !== null) {
      const before = takeGroup(state, group);
      const after = await withWorkflow(message.workflow, () => system.runLocal('gather', message, before, group));
      setGroup(state, group, after);
      handled.bytes += sizeOf(after);
    }
    const needless = expireGroups(state, message.at);
    const isTaskFull = ++handled.events >= IN_A_TASK.events || handled.bytes >= IN_A_TASK.bytes;
    if (needless.length === 0 && !(isTaskFull && patched('unwind:trigger-ends-tasks'))) return;
    // A regular activity ends the workflow task, and starts only if the task is recorded, so no blob is released too
    // early.
    await system.runRegular('release', needless);
    delete state.handled;
  },
  async shrink(state, system) {
    await writeBacklog(state.waiting, 'waiting', system);
    await writeGroups(state, system);
  },
};
