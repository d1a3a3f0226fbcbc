import type { Json } from '../../../core/json.ts';
import type { StepOperation } from '../../../hosts/replay/operations.ts';
import { fixedLength } from '../../lint/file/check-waits.ts';
import { at } from '../../lint/file/tree.ts';
import { subscriptionOf } from '../../subscription.ts';
import type { Events } from './events.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { World } from './world.ts';

const answer = (run: SimulatedRun, { request }: StepOperation, output: Json) =>
  run.tell({ t: 'outcome', id: request.id, outcome: { status: 'succeeded', output } });

/** Whether the step waits for a message that will not come. */
export const isStarved = (events: Events, run: SimulatedRun, { request }: StepOperation): boolean =>
  subscriptionOf(request)?.action === 'receive' && !events.hasMoreFor(run, request.task);

/** Answers a step of a subscription that brings no message, unless it has to go on waiting. */
export function answerSubscription(
  { world, events }: { world: World; events: Events },
  run: SimulatedRun,
  operation: StepOperation,
): Promise<void> | undefined {
  const { request, scope } = operation;
  const subscription = subscriptionOf(request);
  if (!subscription) return undefined;
  if (subscription.action !== 'receive') return answer(run, operation, {});
  if (!isStarved(events, run, operation)) return undefined;
  if (!scope.cancelled) {
    const definition = run.outlineFor(request.undoing).definitionOf(request.task);
    const lifetime = at(definition, 'with', 'subscription', 'consume', 'for');
    const until = world.now + (fixedLength(lifetime) ?? subscription.wait);
    if (lifetime === undefined || until > world.nextTimerAt()) return undefined;
    world.now = until;
  }
  return answer(run, operation, { idle: true });
}
