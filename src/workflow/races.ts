import type { CoreRun } from '../core/run.ts';
import { watchAwaits, withoutWatching } from './awaited.ts';
import type { MessageHandlers } from './handlers.ts';
import type { ReceiveTracker } from './receives.ts';

/** The state of a promise that was passed to `Promise.race` or `Promise.any`. */
export class RacedPromise {
  /** How often it was awaited, given a handler, or raced. */
  uses = 0;
  /** How many calls the workflow had made when the promise last entered a race, and when it last lost one. */
  enteredAt = -1;
  lostAt: number | undefined;
  /** Called when `isAbandoned` may have changed. */
  onChange: (() => void) | undefined;
  private isAwaited = false;
  private openRaces = 0;

  constructor(promise: Promise<unknown>) {
    watchAwaits(promise, () => {
      this.uses++;
      this.isAwaited = true;
      this.onChange?.();
    });
  }

  /** Whether the promise has lost every race that it was in, and nothing else awaits it. */
  get isAbandoned(): boolean {
    return this.lostAt !== undefined && this.openRaces === 0 && !this.isAwaited;
  }

  enter(calls: number): void {
    this.uses++;
    this.openRaces++;
    this.enteredAt = calls;
    this.onChange?.();
  }

  finish(hasWon: boolean, calls: number): void {
    this.openRaces--;
    if (hasWon) this.isAwaited = true;
    else this.lostAt = calls;
    this.onChange?.();
  }
}

type Kind = 'race' | 'any';
type Combinator = (this: unknown, values: unknown) => unknown;

const isThenable = (value: unknown) => typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

function trackRace(kind: Kind, values: unknown[], receives: ReceiveTracker): void {
  // The `then` of a promise from another library may have effects, so it is not called a second time.
  const promises = values.flatMap((value): Promise<unknown>[] =>
    value instanceof Promise ? [value] : isThenable(value) ? [] : [Promise.resolve()],
  );
  const racedPromises = promises.map((promise) => receives.racedPromiseOf(promise));
  let isDecided = false;
  for (const [index, raced] of racedPromises.entries()) {
    const decide = () => {
      if (isDecided) return;
      isDecided = true;
      for (const each of racedPromises) each.finish(each === raced, receives.calls);
    };
    raced.enter(receives.calls);
    void promises[index]!.then(
      () => {
        decide();
        receives.fulfilled(raced);
      },
      () => kind === 'race' && decide(),
    );
  }
}

/** Wraps `Promise.race` or `Promise.any`, and reports the winner and the losers to the run's `ReceiveTracker`. */
export function watchRaces(kind: Kind, real: Combinator, currentRun: () => CoreRun | undefined): Combinator {
  return function (values) {
    const handlers = currentRun()?.handlers as MessageHandlers | undefined;
    if (!handlers || !(Symbol.iterator in Object(values))) return real.call(this, values);
    const listed = [...(values as Iterable<unknown>)];
    return withoutWatching(() => {
      trackRace(kind, listed, handlers.receives);
      return real.call(this, listed);
    });
  };
}
