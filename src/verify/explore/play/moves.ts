import { taskName } from '../../../hosts/run-view.ts';
import { subscriptionOf } from '../../subscription.ts';
import type { SimulatedAttempts } from './attempts.ts';
import { type Option, turnName } from './choices.ts';
import type { Events } from './events.ts';
import type { SimulatedRun } from './simulated-run.ts';
import { isStarved } from './subscriptions.ts';
import type { Timer, World } from './world.ts';

/** The world of one schedule, and what makes its attempts and events. */
export interface PlayContext {
  world: World;
  events: Events;
  attempts: SimulatedAttempts;
}

type Move = () => Promise<void> | void;

/** A step that could finish next, or an event that could come. */
interface Ready {
  run: SimulatedRun;
  task: string;
  isEvent?: boolean;
  move: Move;
}

function fire(world: World, { run, id, duration, until }: Timer): Promise<void> {
  world.now = Math.max(world.now, until);
  const { operations, run: core } = run.execution;
  const steps = [...operations.values()].flatMap(({ entry }) => (entry.t === 'step' ? [entry.task] : []));
  run.record({ kind: 'timer', id, duration, interrupts: [...steps, ...core.inbox.awaited.map(({ name }) => name)] });
  return run.tell({ t: 'fired', id });
}

function readyBefore({ world, events, attempts }: PlayContext, time: number): Ready[] {
  const steps: Ready[] = [];
  const arrivals: Ready[] = [];
  for (const run of world.unfinishedRuns) {
    for (const operation of run.execution.operations.values()) {
      if (operation.kind !== 'step' || attempts.dueAt(operation) > time || isStarved(events, run, operation)) continue;
      const { request } = operation;
      const isEvent = subscriptionOf(request) !== undefined;
      steps.push({ run, task: request.task, isEvent, move: () => attempts.advance(run, operation) });
    }
    for (const task of events.dueTo(run))
      arrivals.push({ run, task, isEvent: true, move: () => events.send(run, task) });
  }
  return [...steps, ...arrivals];
}

/** The wait for a lock that another world holds. If that never frees it, this world goes on with `otherwise`. */
function lockWaits(world: World, otherwise: Move | undefined): Ready[] {
  const { side, shared, runs } = world;
  if (!side || world.isShutOut) return [];
  const isForeign = (holder: string | undefined) =>
    holder !== undefined && runs.every(({ info }) => info.id !== holder);
  const run = runs.find(({ info }) => isForeign(shared.locks.blockerOf(info.id)));
  if (!run) return [];
  const isAnswered = () => runs.some(({ info }) => shared.locks.hasAnswer(info.id));
  const move = async () => {
    if (await side.awaitOthers(isAnswered, otherwise !== undefined)) return;
    if (otherwise) await otherwise();
    else world.isShutOut = true;
  };
  return [{ run, task: 'lock', move }];
}

function cancelling(world: World, during: string): Option<Move>[] {
  const run = world.runs[0]!;
  if (run.told.cancel || run.state.failing || run.state.committed) return [];
  const value = () => {
    run.told.cancel = true;
    run.record({ kind: 'cancel' });
    return run.tell({ t: 'message', message: { kind: 'cancel' } });
  };
  return [{ name: turnName('cancel', taskName(during) || 'wait'), cost: 'fault', value }];
}

/**
 * Makes the next thing happen, if anything can. Usually steps finish in the order that they began, then events come,
 * then locks are freed, and time passes only when there is nothing else left.
 */
export function makeMove(simulation: PlayContext): Promise<void> | undefined {
  const { world, events } = simulation;
  const { timers } = world;
  const [timer] = timers;
  if (timer && timer.until <= world.now) return fire(world, timer);
  const ready = readyBefore(simulation, timer?.until ?? Infinity);
  ready.push(...lockWaits(world, ready[0]?.move ?? (timer && (() => fire(world, timer)))));
  const [first, ...others] = ready;
  if (!first && !timer) return undefined;

  const option = (kind: string, { task }: Ready, cost: 'order' | 'fault', value: Move): Option<Move> => ({
    name: turnName(kind, taskName(task)),
    cost,
    value,
  });
  const delay = ({ run, task }: Ready, until: number) => {
    run.record({ kind: 'slow', task });
    world.now = until;
  };
  const chosen = world.choices.choose([
    ...others.map((other) => option('first', other, 'order', other.move)),
    ...ready
      .filter(({ isEvent }) => isEvent)
      .map((event) => option('never', event, 'fault', () => events.withhold(event.run, event.task))),
    ...(first ? timers.map(({ until }) => option('slow', first, 'fault', () => delay(first, until))) : []),
    ...cancelling(world, first?.task ?? timer!.id.split(':')[0]!),
  ]);
  const move = chosen ?? first?.move ?? (() => fire(world, timer!));
  return Promise.resolve(move());
}
