import { CancellationScope, condition, patched } from '@temporalio/workflow';
import type { RunEvent } from '../../../../core/state.ts';
import { AFTER_REFUSAL } from '../../../events/refusal.ts';
import type { Messages, OUTBOX } from '../../wire/events.ts';
import type { SystemActivityRunner } from '../system-activities.ts';
import { type Backlog, isPage, readFirstPage, writeBacklog } from './backlog.ts';
import { type EventWorkflow, RESTART } from './event-workflow.ts';

/** A post has this long before it gives way to a restart, so that a stream of new events cannot starve the sink. */
const TIME_TO_POST = 1000;

type Refused = { event: RunEvent; dueAt: number };
type State = { waiting: Backlog<RunEvent>; refused: Backlog<Refused> };

/** Whether the event is done with. A post goes on while the sink is down, so it gives way when history is long. */
async function post(
  event: RunEvent,
  errands: SystemActivityRunner,
  isCrowded: () => boolean,
): Promise<boolean | typeof RESTART> {
  const scope = new CancellationScope();
  const posting = scope.run(() => errands.runRegular('post', event));
  let isOver = false;
  const end = () => (isOver = true);
  posting.then(end, end);
  await condition(() => isOver || (isCrowded() && patched('unwind:outbox-gives-way')));
  if (isOver || (await condition(() => isOver, TIME_TO_POST))) return posting;
  scope.cancel();
  return posting.catch(() => RESTART);
}

/** Posts one run's events to the sink, in order. */
export const outbox: EventWorkflow<State, Messages[typeof OUTBOX]> = {
  initial: () => ({ waiting: [], refused: [] }),
  read: ({ waiting }, events) => waiting.push(...events),
  dueAt: ({ waiting, refused: [next] }) => (waiting.length > 0 || isPage(next) ? 0 : next?.dueAt),
  async work({ waiting, refused }, errands, isCrowded) {
    const line: Backlog<object> = waiting.length > 0 ? waiting : refused;
    if (isPage(line[0])) return readFirstPage(line, errands);
    const event = (waiting[0] as RunEvent | undefined) ?? (refused[0] as Refused).event;
    const outcome = await post(event, errands, isCrowded);
    if (outcome === RESTART) return RESTART;
    line.shift();
    if (!outcome) refused.push({ event, dueAt: Date.now() + AFTER_REFUSAL });
    return undefined;
  },
  async shrink({ waiting, refused }, errands) {
    await writeBacklog(waiting, 'waiting', errands);
    await writeBacklog(refused, 'refused', errands);
  },
};
