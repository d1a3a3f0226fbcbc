import { stringifyJson } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import { type Choices, ROUNDS, turnName } from './choices.ts';

/** A poll may send another input each time, so it is also known by how often its task comes. */
const MOST_VISITS = 20;

/** Why a side has stopped. */
type Pause =
  | { kind: 'turn'; isPoll: boolean }
  /** `hasOtherMoves`: the side has something else to do, such as a deadline to pass, if the wait is in vain. */
  | { kind: 'wait'; isOver: () => boolean; hasOtherMoves: boolean };

/**
 * One of several runs, with its children. It stops before each use of what the runs share: a fake, a lock or a business
 * key. Nothing else that it does can be seen by another run, so only the order of these uses is varied.
 */
export class Side {
  pause: Pause | undefined;
  /** How many turns it has had. */
  turns = 0;
  /** Its last turn was a poll, and no other side has had one since. */
  hasJustPolled = false;
  private readonly calls = new Map<string, number>();
  private resume!: () => void;
  private stopped!: { resolve: () => void; reject: (error: unknown) => void };

  /** The first is 1. */
  constructor(readonly number: number) {}

  /** Resolves when `play` has paused or ended. */
  start(play: () => Promise<void>): Promise<void> {
    const fail = (error: unknown) => this.stopped.reject(error);
    this.resume = () => void play().then(() => this.stopped.resolve(), fail);
    return this.advance();
  }

  /** Resolves when the side has paused again or ended. */
  advance(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.stopped = { resolve, reject };
      this.pause = undefined;
      this.resume();
    });
  }

  /** Resolves when the schedule lets this side make the call. */
  awaitTurn(task: string, input: Json): Promise<void> {
    const [repeats, visits] = [this.count(`${task}\n${stringifyJson(input)}`), this.count(task)];
    return this.stop({ kind: 'turn', isPoll: repeats > ROUNDS || visits > MOST_VISITS });
  }

  /** Resolves with true once `isOver` holds, or with false if the other sides cannot make it hold. */
  async awaitOthers(isOver: () => boolean, hasOtherMoves: boolean): Promise<boolean> {
    await this.stop({ kind: 'wait', isOver, hasOtherMoves });
    return isOver();
  }

  private stop(pause: Pause): Promise<void> {
    return new Promise((resolve) => {
      this.pause = pause;
      this.resume = resolve;
      this.stopped.resolve();
    });
  }

  private count(call: string): number {
    this.calls.set(call, (this.calls.get(call) ?? 0) + 1);
    return this.calls.get(call)!;
  }
}

const polls = ({ pause }: Side) => pause?.kind === 'turn' && pause.isPoll;

/**
 * The sides that may have the next turn. A run that keeps making the same call may be waiting for another, so it lets
 * the others move between its calls. Otherwise it would seem never to end.
 */
function candidatesOf(sides: Side[], choices: Choices): Side[] {
  const ready = sides.filter(({ pause }) => pause?.kind === 'turn');
  const fair = ready.every(polls)
    ? ready.toSorted((one, other) => one.turns - other.turns).slice(0, 1)
    : ready.filter((side) => !(polls(side) && side.hasJustPolled));
  if (fair.length < ready.length) choices.hasPolls = true;
  return fair;
}

/** Plays sides that have started, until all have ended. Usually the first that can move does. */
export async function interleave(sides: Side[], choices: Choices, beforeTurn: () => void): Promise<void> {
  for (;;) {
    const woken = sides.find(({ pause }) => pause?.kind === 'wait' && pause.isOver());
    if (woken) {
      await woken.advance();
      continue;
    }
    const [usual, ...others] = candidatesOf(sides, choices);
    if (!usual) {
      const waiting = sides.filter(({ pause }) => pause);
      if (waiting.length === 0) return;
      await (waiting.find(({ pause }) => pause?.kind === 'wait' && pause.hasOtherMoves) ?? waiting[0]!).advance();
      continue;
    }
    beforeTurn();
    const next =
      choices.choose(others.map((value) => ({ name: turnName('run', `${value.number}`), cost: 'order', value }))) ??
      usual;
    for (const side of sides) side.hasJustPolled = side === next && polls(side);
    next.turns++;
    await next.advance();
  }
}
