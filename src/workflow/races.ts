import type { CoreRun } from '../core/run.ts';
import { watchInterest, withoutInterest } from './interest.ts';
import type { MessageHandlers } from './handlers.ts';
import type { Receives } from './receives.ts';

/** What has become of a promise in `Promise.race` and `Promise.any`. */
export class Entrant {
  /** How often it was awaited, given a handler, or raced. */
  uses = 0;
  /** How many calls the workflow had made when the promise last entered a race, and when it last lost one. */
  enteredAt = -1;
  lostAt: number | undefined;
  /** Told when `isAbandoned` may have changed. */
  onChange: (() => void) | undefined;
  private isWanted = false;
  private openRaces = 0;

  constructor(promise: Promise<unknown>) {
    watchInterest(promise, () => {
      this.uses++;
      this.isWanted = true;
      this.onChange?.();
    });
  }

  /** It has lost every race that it was in, and nothing else waits for it. */
  get isAbandoned(): boolean {
    return this.lostAt !== undefined && this.openRaces === 0 && !this.isWanted;
  }

  enter(calls: number): void {
    this.uses++;
    this.openRaces++;
    this.enteredAt = calls;
    this.onChange?.();
  }

  finish(hasWon: boolean, calls: number): void {
    this.openRaces--;
    if (hasWon) this.isWanted = true;
    else this.lostAt = calls;
    this.onChange?.();
  }
}

type Kind = 'race' | 'any';
type Combinator = (this: unknown, values: unknown) => unknown;

const isThenable = (value: unknown) => typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

function follow(kind: Kind, values: unknown[], receives: Receives): void {
  // The `then` of a promise from another library may have effects, so it is not called a second time.
  const promises = values.flatMap((value): Promise<unknown>[] =>
    value instanceof Promise ? [value] : isThenable(value) ? [] : [Promise.resolve()],
  );
  const entrants = promises.map((promise) => receives.entrantOf(promise));
  let isDecided = false;
  for (const [index, entrant] of entrants.entries()) {
    const decide = () => {
      if (isDecided) return;
      isDecided = true;
      for (const each of entrants) each.finish(each === entrant, receives.calls);
    };
    entrant.enter(receives.calls);
    void promises[index]!.then(
      () => {
        decide();
        receives.fulfilled(entrant);
      },
      () => kind === 'race' && decide(),
    );
  }
}

/** A stand-in for `Promise.race` or `Promise.any` that tells the workflow's receives who has lost. */
export function watchRaces(kind: Kind, real: Combinator, currentRun: () => CoreRun | undefined): Combinator {
  return function (values) {
    const handlers = currentRun()?.handlers as MessageHandlers | undefined;
    if (!handlers || !(Symbol.iterator in Object(values))) return real.call(this, values);
    const listed = [...(values as Iterable<unknown>)];
    return withoutInterest(() => {
      follow(kind, listed, handlers.receives);
      return real.call(this, listed);
    });
  };
}
