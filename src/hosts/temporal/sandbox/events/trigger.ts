import { patched, workflowInfo } from '@temporalio/workflow';
import { identityOf } from '../../../../core/inbox.ts';
import { hasSeen, markSeen } from '../../../../core/seen-events.ts';
import type { EventToTrigger, Messages, TRIGGER } from '../../wire/events.ts';
import { sizeOf } from '../../wire/payloads.ts';
import { type Backlog, isPage, readFirstPage, writeBacklog } from './backlog.ts';
import type { EventWorkflow } from './event-workflow.ts';
import { expireGroups, type Groups, setGroup, takeGroup, writeGroups } from './groups.ts';

/**
 * Errands' results go to the server when their workflow task ends, which it does at these counts. The server terminates
 * a workflow whose task is over 4 MB, and fails a task during which more than 100 signals come.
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

export interface State extends Groups {
  waiting: Backlog<EventToTrigger>;
  seen: string[];
  seenPages?: string[];
  /** Since it last ended a task. */
  handled?: { bytes: number; events: number };
}

/** Starts the runs of one `schedule.on`. */
export const trigger: EventWorkflow<State, Messages[typeof TRIGGER]> = {
  initial: () => ({ waiting: [], seen: [], groups: {} }),
  read(state, letter) {
    if ('handedOver' in letter) {
      const gone = new Set(letter.handedOver);
      state.waiting = state.waiting.filter((one) => isPage(one) || !gone.has(identityOf(one.event)));
      return;
    }
    const identity = identityOf(letter.event);
    const seen = { seenEvents: state.seen, seenPages: state.seenPages };
    if (hasSeen(seen, identity)) return;
    markSeen(seen, identity, patched);
    state.seenPages = seen.seenPages;
    state.waiting.push(letter);
  },
  dueAt: ({ waiting }) => (waiting.length > 0 ? 0 : Infinity),
  async work(state, errands) {
    if (isPage(state.waiting[0])) return readFirstPage(state.waiting, errands);
    const letter = state.waiting.shift() as EventToTrigger;
    const handled = (state.handled ??= { bytes: 0, events: 0 });
    const group = await withWorkflow(letter.workflow, () => errands.runLocal('groupOf', letter));
    if (group !== null) {
      const before = takeGroup(state, group);
      const after = await withWorkflow(letter.workflow, () => errands.runLocal('gather', letter, before, group));
      setGroup(state, group, after);
      handled.bytes += sizeOf(after);
    }
    const needless = expireGroups(state, letter.at);
    const isTaskFull = ++handled.events >= IN_A_TASK.events || handled.bytes >= IN_A_TASK.bytes;
    if (needless.length === 0 && !(isTaskFull && patched('unwind:trigger-ends-tasks'))) return;
    // This errand ends the task, and releases nothing unless the task is recorded.
    await errands.runRegular('release', needless);
    delete state.handled;
  },
  async shrink(state, errands) {
    await writeBacklog(state.waiting, 'waiting', errands);
    await writeGroups(state, errands);
  },
};
