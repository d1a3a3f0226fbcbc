import { CancellationScope, condition, patched } from '@temporalio/workflow';
import type { RunEvent } from '../../../../core/state.ts';
import { AFTER_REFUSAL } from '../../../shared/backoff.ts';
import type { Messages, OUTBOX } from '../../wire/events.ts';
import type { SystemActivityRunner } from '../system-activities.ts';
import { type Backlog, isPage, readFirstPage, writeBacklog } from './backlog.ts';
import { type EventWorkflow, RESTART } from './event-workflow.ts';

/** A post has this long before it gives way to a restart, so that a stream of new events cannot starve the sink. */
const TIME_TO_POST = 1000;

type RefusedEvent = { event: RunEvent; dueAt: number };
type OutboxState = { waiting: Backlog<RunEvent>; refused: Backlog<RefusedEvent> };

/**
 * Returns false if the sink refused the event. A post is retried while the sink is down, so it gives way to a restart
 * when the history is long.
 */
async function post(
  event: RunEvent,
  system: SystemActivityRunner,
  isCrowded: () => boolean,
): Promise<boolean | typeof RESTART> {
  const scope = new CancellationScope();
  const posting = scope.run(() => system.runRegular('post', event));
  let isOver = false;
  const end = () => (isOver = true);
  posting.then(end, end);
  await condition(() => isOver || (isCrowded() && patched('unwind:outbox-gives-way')));
  if (isOver || (await condition(() => isOver, TIME_TO_POST))) return posting;
  scope.cancel();
  return posting.catch(() => RESTART);
}

/** Posts one run's events to the sink, in order. */
export const outbox: EventWorkflow<OutboxState, Messages[typeof OUTBOX]> = {
  initial: () => ({ waiting: [], refused: [] }),
  read: ({ waiting }, events) => waiting.push(...events),
  dueAt: ({ waiting, refused: [next] }) => (waiting.length > 0 || isPage(next) ? 0 : next?.dueAt),
  async work({ waiting, refused }, system, isCrowded) {
    const queue: Backlog<object> = waiting.length > 0 ? waiting : refused;
    if (isPage(queue[0])) return readFirstPage(queue, system);
    const event = (waiting[0] as RunEvent | undefined) ?? (refused[0] as RefusedEvent).event;
    const outcome = await post(event, system, isCrowded);
    if (outcome === RESTART) return RESTART;
    queue.shift();
    if (!outcome) refused.push({ event, dueAt: Date.now() + AFTER_REFUSAL });
    return undefined;
  },
  async shrink({ waiting, refused }, system) {
    await writeBacklog(waiting, 'waiting', system);
    await writeBacklog(refused, 'refused', system);
  },
};
